#include "quantize/compare/diagnose.h"

#include <algorithm>
#include <cmath>
#include <list>

#include "base/message.h"
#include "quantize/compare/product_exam.h"

namespace qtune::quantize {
namespace {

constexpr std::size_t kMostSamples = 32;
constexpr std::int64_t kBytesAtOnce = 256 << 20;

bool is_quantized(const ProductNode& product) { return !product.a.data.empty() || !product.w.data.empty(); }

bool lacks_rectifiers(const Subject& subject, const Subject& other) {
  const auto count = [](const Graph& graph) {
    return std::ranges::count_if(graph.nodes, [](const Node& node) { return node.op == "Relu" || node.op == "Clip"; });
  };
  return count(subject.graph) < count(other.graph) || std::ranges::any_of(other.products, is_quantized);
}

Array softmax(Array array) {
  const std::size_t length = array.shape.empty() ? 1 : array.shape.back();
  for (std::span<float> rest = floats(array); !rest.empty(); rest = rest.subspan(length)) {
    const std::span<float> row = rest.first(length);
    const float largest = std::ranges::max(row);
    float sum = 0;
    for (float& value : row) sum += value = std::exp(value - largest);
    for (float& value : row) value /= sum;
  }
  return array;
}

/// A QuantizeLinear whose integers no product reads. Its error counts for the node whose result it takes.
struct Quantizer {
  const Node& node;
  Evidence& evidence;
  std::string next_op;  // after its DequantizeLinear

  void add(const Probe& probe, bool lacks_rectifiers) const {
    const Array& integers = probe[node.output()];
    if (integers.element != Element::s8 && integers.element != Element::u8) return;
    Quantized quantized = quantized_of(integers, probe[node.input(1)], probe[node.input(2)],
                                       static_cast<std::int64_t>(node.attribute("axis", 1)));
    Array values = as_floats(probe[node.input(0)]);
    if (lacks_rectifiers) values = rectified(std::move(values), quantized);
    if (next_op == "Relu") {
      for (float& value : floats(values)) value = std::max(value, 0.0F);
      for (float& value : floats(quantized.integers)) value = std::max(value, floats(quantized.zeros)[0]);
    }
    // Beside a mask's huge values any error looks small, until the softmax.
    const auto seen = [&](const Array& array) { return next_op == "Softmax" ? softmax(array) : array; };
    evidence.activations[2].signal += energy(seen(values));
    evidence.activations[2].add(
        values, quantized, values.shape.size() == 4 ? 1 : -1,
        [&](const Array& one, const Array& other) { return squared_distance(seen(one), seen(other)); });
  }
};

/// The product of which the tensor is the result, but for a bias, a scale or a clamp; or else the node that writes it.
std::optional<NodeId> owner_of(const Graph& graph, const std::string& tensor,
                               const std::map<NodeId, Evidence*>& products) {
  std::optional<NodeId> id = graph[tensor].producer;
  for (int step = 0; id && step < kLongestTrace; ++step) {
    if (products.contains(*id)) return id;
    const Node& node = graph.nodes[*id];
    const std::size_t varying = graph[node.input(0)].constant ? 1 : 0;
    const bool has_constant = (node.op == "Add" || node.op == "Mul") && graph[node.input(1 - varying)].constant;
    if (!has_constant && node.op != "Relu" && node.op != "Clip" && node.op != "Cast") break;
    id = graph[node.input(varying)].producer;
  }
  return graph[tensor].producer;
}

std::vector<Quantizer> quantizers_of(const Subject& subject, std::map<NodeId, Evidence*> owners,
                                     std::list<Evidence>& others) {
  const Graph& graph = subject.graph;
  std::set<std::string> operands;
  for (const ProductNode& product : subject.products) operands.insert({product.a.data, product.w.data});
  std::vector<Quantizer> quantizers;
  for (const Node& node : graph.nodes) {
    const Tensor& input = graph[node.input(0)];
    if (node.op != "QuantizeLinear" || node.is_in_subgraph() || input.constant || operands.contains(node.output()))
      continue;
    const std::optional<NodeId> owner = owner_of(graph, node.input(0), owners);
    const bool joins = owner && owners.contains(*owner);
    Evidence& evidence =
        joins ? *owners.extract(*owner).mapped()
              : others.emplace_back(owner ? graph.nodes[*owner].label() : node.label(), *graph[node.output()].producer);
    const std::optional<NodeId> restorer = graph.sole_consumer(node.output());
    const std::optional<NodeId> next = restorer ? graph.sole_consumer(graph.nodes[*restorer].output()) : std::nullopt;
    quantizers.push_back({node, evidence, next ? graph.nodes[*next].op : ""});
  }
  return quantizers;
}

/// In batches whose tensors fit in memory.
Samples examined(const Subject& subject, const Session& session) {
  if (subject.samples.rows() == std::ssize(subject.samples)) return subject.samples.spread(kMostSamples).first;
  std::int64_t row_bytes = 1;
  try {
    for (const Array& array : session.run(subject.samples.first_rows(1)[0])) row_bytes += std::ssize(array.bytes);
  } catch (const std::runtime_error&) {  // its first axis is less open than it says
    return subject.samples.spread(kMostSamples).first;
  }
  return subject.samples.split(std::max<std::int64_t>(1, kBytesAtOnce / row_bytes)).spread(kMostSamples).first;
}

void notice(Comparison& comparison, const Subject& subject, const std::vector<std::string>& nodes,
            std::string_view what) {
  if (!nodes.empty())
    comparison.notices.push_back(text::format("in '{}', {}: {}", subject.model.path.string(), what, list_of(nodes)));
}

}  // namespace

void diagnose(const Subject& subject, const Subject& other, const Context& context, Comparison& comparison) {
  notice(comparison, subject, subject.unexamined, "nodes that are not plain 8-bit products are not examined");
  std::vector<const ProductNode*> products;
  for (const ProductNode& product : subject.products) {
    if (is_quantized(product)) products.push_back(&product);
  }
  const bool may_lack = lacks_rectifiers(subject, other);
  std::vector<std::optional<ProductExam>> exams(products.size());
  if (!products.empty()) {
    const Counterparts counterparts(other, context.threads);
    in_parallel(exams.size(), context.threads,
                [&](std::size_t i) { exams[i].emplace(subject, *products[i], counterparts, may_lack); });
  }

  Probe probe;
  std::map<NodeId, Evidence*> owners;
  std::vector<std::string> unpaired;
  for (std::size_t i = 0; i < exams.size(); ++i) {
    exams[i]->ask(probe);
    owners[products[i]->node] = &exams[i]->evidence;
    if (exams[i]->is_unpaired()) unpaired.push_back(exams[i]->evidence.node);
  }
  notice(comparison, subject, unpaired, "weights that the other model lacks count as exact");
  std::list<Evidence> others;
  const std::vector<Quantizer> quantizers = quantizers_of(subject, owners, others);
  for (const Quantizer& each : quantizers) {
    for (const std::string& name : {each.node.input(0), each.node.input(1), each.node.input(2), each.node.output()})
      probe.ask(name);
  }
  if (probe.questions().empty()) return;

  const Session session(subject.exact.graph, probe.questions(), context.threads);
  const Samples samples = examined(subject, session);
  for (std::size_t position = 0; position < samples.size(); ++position) {
    probe.take(samples.run(session, position));
    in_parallel(exams.size(), context.threads, [&](std::size_t i) { exams[i]->add(probe); });
    in_parallel(quantizers.size(), context.threads, [&](std::size_t i) { quantizers[i].add(probe, may_lack); });
    context.progress("examining the nodes", position + 1, samples.size());
  }
  for (const auto& exam : exams) others.push_back(exam->evidence);
  for (const Evidence& evidence : others)
    comparison.findings.emplace_back(verdict_on(evidence)).model = subject.model.path;
}

}  // namespace qtune::quantize
