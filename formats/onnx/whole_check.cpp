#include "formats/onnx/whole_check.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/message.h"
#include "formats/onnx/evaluate.h"
#include "graph/passes/exact_sums.h"

namespace qtune::whole {
namespace {

/// In parts of a tensor's largest element. The second holds in a model that computes in f16: we and ONNX Runtime
/// both keep many such tensors in f32, but not the same ones.
constexpr double kRealError = 1e-4;
constexpr double kHalfError = 5e-3;

/// ONNX Runtime sums a QDQ product in floats, which can tip a Quantize over. If the call goes on from there, the one
/// step may grow. So this share of such a call's outputs may be off by up to that part of their range.
constexpr double kTippedShare = 0.02;
constexpr double kTippedError = 0.1;

Array our_value(const Checkpoint& point, const Graph& graph, const std::vector<std::string>& buffers) {
  const Tensor& tensor = graph[point.tensor];
  const int width = bytes_of(tensor.element);
  std::string bytes = buffers.at(point.buffer);
  for (const Location& location : point.path)
    bytes = gather(bytes.data() + location.offset * width, width, location.walk);
  return {tensor.element, *tensor.shape, std::move(bytes)};
}

std::vector<double> numbers_of(Array array) {
  if (array.element == Element::boolean) array.element = Element::u8;
  return values_of(array);
}

CallCheck judge(const Checkpoint& point, const Array& ours, const Array& theirs, bool has_halves) {
  CallCheck check{.call = point.call, .tensor = point.tensor, .error = HUGE_VAL};
  check.is_in_steps = ours.element != Element::f32 && ours.element != Element::f16;
  if (ours.element == Element::s8 || ours.element == Element::u8) check.allowed = 1;
  if (!check.is_in_steps) check.allowed = has_halves ? kHalfError : kRealError;
  if (ours.element != theirs.element || ours.shape != theirs.shape) return check;

  std::vector<double> errors = numbers_of(ours);
  const std::vector<double> expected = numbers_of(theirs);
  double largest = 0;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (std::isfinite(expected[i])) largest = std::max(largest, std::abs(expected[i]));
    const bool is_same = errors[i] == expected[i] || (std::isnan(errors[i]) && std::isnan(expected[i]));
    const double error = std::abs(errors[i] - expected[i]);
    errors[i] = std::isnan(error) ? HUGE_VAL : error;
    if (is_same) errors[i] = 0;
  }
  const double worst = std::ranges::max(errors);
  const double unit = check.is_in_steps || worst == 0 ? 1 : largest;
  check.error = worst / unit;
  if (check.holds() || !point.rounds_midway || worst > kTippedError * (check.is_in_steps ? 255 : largest)) return check;
  const auto tipped = static_cast<std::ptrdiff_t>(std::ceil(kTippedShare * static_cast<double>(errors.size())));
  if (tipped == std::ssize(errors)) return check;
  std::ranges::nth_element(errors, errors.begin() + tipped, std::greater());
  check.error = errors[tipped] / unit;
  return check;
}

bool has_halves(const Graph& graph) {
  return std::ranges::any_of(
      graph.tensors, [](const auto& entry) { return entry.second.element == Element::f16 && !entry.second.constant; });
}

/// The same graph, in a form whose integer products ONNX Runtime computes exactly on every processor.
Graph as_oracle(Graph graph) {
  Matches matches = match_products(graph, "");
  return with_exact_sums(graph, matches.found);
}

class Checker {
 public:
  /// Each checkpoint becomes an input of the graph, and its node writes a tensor that only a question reads.
  Checker(const Lowered& lowered, Arrays inputs, const std::vector<std::string>& buffers)
      : graph_(as_oracle(lowered.graph)), values_(std::move(inputs)), has_halves_(has_halves(lowered.graph)) {
    std::vector<Node> nodes = graph_.take_nodes();
    for (const Checkpoint& point : lowered.checkpoints) {
      values_[point.tensor] = our_value(point, lowered.graph, buffers);
      theirs_[point.tensor] = graph_.reserve_name(point.tensor);
      graph_.add_input({point.tensor, lowered.graph[point.tensor].element});
    }
    for (Node& node : nodes) {
      for (std::string& output : node.outputs) {
        if (theirs_.contains(output)) output = theirs_.at(output);
      }
      graph_.add(std::move(node));
    }
  }

  /// If the checkpoints cannot be judged together, halving finds those whose nodes ONNX Runtime lacks.
  void judge_all(std::span<const Checkpoint> points, std::vector<CallCheck>& checks) const try {
    std::vector<Question> questions;
    for (const Checkpoint& point : points) questions.push_back({theirs_.at(point.tensor)});
    const std::vector<Array> answers = evaluate(graph_, values_, questions);
    for (std::size_t i = 0; i < points.size(); ++i)
      checks.push_back(judge(points[i], values_.at(points[i].tensor), answers[i], has_halves_));
  } catch (const std::runtime_error& error) {
    if (points.size() > 1) {
      judge_all(points.first(points.size() / 2), checks);
      judge_all(points.subspan(points.size() / 2), checks);
      return;
    }
    checks.push_back({.call = points[0].call,
                      .tensor = points[0].tensor,
                      .note = one_line(text::format("ONNX Runtime cannot run it: {}", error.what()))});
  }

 private:
  Graph graph_;
  Arrays values_;
  bool has_halves_;
  std::map<std::string, std::string> theirs_;
};

/// A failure matters most, then a tensor that could not be checked, then the larger share of what is allowed.
std::tuple<bool, bool, double> gravity_of(const CallCheck& check) {
  return {!check.holds(), !check.error, check.error.value_or(0) / std::max(check.allowed, 1e-30)};
}

}  // namespace

std::vector<CallCheck> check_calls(const Lowered& lowered, const Arrays& inputs,
                                   const std::vector<std::string>& buffers) {
  std::vector<CallCheck> all;
  if (!lowered.checkpoints.empty()) Checker(lowered, inputs, buffers).judge_all(lowered.checkpoints, all);
  std::vector<CallCheck> checks;
  for (CallCheck& check : all) {
    if (checks.empty() || checks.back().call != check.call) {
      checks.push_back(std::move(check));
    } else if (gravity_of(check) > gravity_of(checks.back())) {
      checks.back() = std::move(check);
    }
  }
  return checks;
}

}  // namespace qtune::whole
