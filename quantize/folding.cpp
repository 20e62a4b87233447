#include "quantize/folding.h"

#include <algorithm>

namespace qtune::quantize {
namespace {

bool is_vector(const Tensor& constant, std::size_t channels) {
  return constant.values.size() == channels && constant.shape && !constant.shape->empty() &&
         std::cmp_equal(constant.shape->back(), channels);
}

/// Whether f(s x) = s f(x), for each element and any s > 0.
bool passes_factors(const Node& node) { return node.op == "Relu" || node.op == "LeakyRelu" || node.op == "Identity"; }

bool passes_image_factors(const Node& node) {
  return passes_factors(node) || node.op == "MaxPool" || node.op == "AveragePool" || node.op == "Add" ||
         node.op == "Sum";
}

/// Walks back from a tensor whose channels are its last axis.
class Chain {
 public:
  Chain(const Graph& graph, std::size_t channels, bool into_weights)
      : graph_(graph), channels_(channels), into_weights_(into_weights) {}

  bool pass(const std::string& tensor, std::size_t readers = 1) {
    const auto reads_values = [&](NodeId id) { return graph_.nodes[id].op != "Shape"; };
    return !graph_[tensor].is_needed &&
           std::cmp_equal(std::ranges::count_if(graph_[tensor].consumers, reads_values), readers) &&
           follow(graph_.producer(tensor));
  }

  std::vector<NodeInput> constants;

 private:
  bool take_vector(const Node& node, std::size_t position) {
    constants.emplace_back(&node - graph_.nodes.data(), position);
    return is_vector(graph_[node.input(position)], channels_);
  }

  bool take_bias(const Node& node) { return node.input(2).empty() || take_vector(node, 2); }

  bool follow(const Node* node) {
    if (node == nullptr || ++steps_ > kLongestTrace) return false;
    if (passes_factors(*node)) return pass(node->input(0));
    if (is_float_product(*node)) {
      constants.emplace_back(node - graph_.nodes.data(), 1);
      if (!into_weights_ || !has_channel_weights(graph_, *node) || is_float_convolution(*node)) return false;
      const std::int64_t columns = WeightAxes(node->op, *node, *graph_[node->input(1)].shape).outputs();
      return std::cmp_equal(columns, channels_) && take_bias(*node);  // a sum may broadcast one column over all
    }
    if (node->op == "LayerNormalization") return take_vector(*node, 1) && take_bias(*node);
    const std::size_t constant = graph_[node->input(0)].constant ? 0 : 1;
    if (node->op == "Mul") return take_vector(*node, constant);
    return node->op == "Add" && take_vector(*node, constant) && pass(node->input(1 - constant));
  }

  const Graph& graph_;
  std::size_t channels_;
  bool into_weights_;
  int steps_ = 0;
};

/// Spreads from an image to all that share its channels, forwards and back.
class Flood {
 public:
  Flood(const Survey& survey, std::size_t channels) : sites_(survey.sites), graph_(survey.graph), channels_(channels) {}

  std::optional<Stream> from(const std::string& first) && {
    reach(first);
    while (!waiting_.empty()) {
      const Tensor& tensor = graph_[waiting_.back()];
      waiting_.pop_back();
      if (tensor.is_needed || tensor.constant || !tensor.producer || !take_writer(*tensor.producer) ||
          !std::ranges::all_of(tensor.consumers, [&](NodeId id) { return take_reader(id); }))
        return std::nullopt;
    }
    return std::move(stream_);
  }

 private:
  void reach(const std::string& tensor) {
    if (stream_.tensors.insert(tensor).second) waiting_.push_back(tensor);
  }

  bool take_writer(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (passes_image_factors(node)) {
      for (const std::string& input : node.inputs) reach(input);
      return true;
    }
    if (!is_float_convolution(node) || !has_weights(graph_, node)) return false;
    stream_.constants.emplace_back(id, 1);
    if (!node.input(2).empty()) stream_.constants.emplace_back(id, 2);

    // A sum can broadcast one channel over all, or a row over an image.
    const Extents& filter = *graph_[node.input(1)].shape;
    if (stream_.rank == 0) stream_.rank = filter.size();
    return stream_.rank == filter.size() && std::cmp_equal(WeightAxes(node.op, node, filter).outputs(), channels_) &&
           (node.input(2).empty() || is_vector(graph_[node.input(2)], channels_));
  }

  bool take_reader(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.is_in_subgraph()) return false;
    if (passes_image_factors(node)) {
      reach(node.output());
      return true;
    }
    if (node.op == "GlobalAveragePool") {
      stream_.exits.push_back(id);
      return true;
    }
    return node.op == "Shape" || (sites_.contains(id) && is_float_convolution(node) && has_weights(graph_, node));
  }

  const Sites& sites_;
  const Graph& graph_;
  std::size_t channels_;
  Stream stream_;
  std::vector<std::string> waiting_;
};

}  // namespace

std::vector<NodeInput> constants_before(const Graph& graph, const std::string& tensor, std::size_t readers,
                                        std::size_t channels, bool into_weights) {
  Chain chain(graph, channels, into_weights);
  return chain.pass(tensor, readers) ? chain.constants : std::vector<NodeInput>();
}

std::optional<Stream> stream_of(const Survey& survey, const std::string& tensor, std::size_t channels) {
  return Flood(survey, channels).from(tensor);
}

}  // namespace qtune::quantize
