#include "quantize/quantize.h"

#include <algorithm>

#include "quantize/bound.h"
#include "quantize/compensate.h"
#include "quantize/guard.h"
#include "quantize/prepare.h"
#include "quantize/writer.h"
#include "tasks/onnx/inference.h"
#include "tasks/onnx/match.h"
#include "tasks/onnx/message.h"
#include "tasks/onnx/sample.h"

namespace qtune::quantize {
namespace {

constexpr std::size_t kMostHeldOut = 32;

void require_sites(const Model& model, const Survey& survey) {
  if (!survey.sites.empty()) return;
  if (survey.others.empty())
    refuse("'{}' has no matmul or convolution to quantize; use it as it is", model.path.string());
  const auto& [id, reason] = *survey.others.begin();
  refuse("'{}' has no node to quantize: the first, '{}', stays in float as {}; docs/quantize.md says what is quantized",
         model.path.string(), survey.graph.nodes[id].name, reason);
}

/// Moves the sites of which `tune extract` would make no task to the others. Gives the multiply-adds of the rest.
std::map<NodeId, double> keep_matched(Model& model, Survey& survey, const Skeleton& quantized, const Arrays& sample) {
  const Skeleton original = std::exchange(model.skeleton, quantized);
  const Graph graph = infer_graph(model, {});
  const Matches matches = match_model(model, shapes_of(sample));
  model.skeleton = original;

  std::multimap<std::string, NodeId> by_name;  // equal names keep their order
  for (const NodeId id : survey.sites) by_name.emplace(survey.graph.nodes[id].name, id);
  std::map<NodeId, std::variant<double, std::string>> outcomes;
  for (const Match& match : matches.found) outcomes[match.nodes.front()] = static_cast<double>(macs(match.workload));
  for (const auto& [node, obstacle] : matches.rejected) outcomes[node] = obstacle.reason;
  std::map<NodeId, double> all_macs;
  for (const auto& [node, outcome] : outcomes) {
    const auto site = by_name.lower_bound(graph.nodes[node].name);
    if (site == by_name.end() || site->first != graph.nodes[node].name) continue;
    if (const auto* const reason = std::get_if<std::string>(&outcome)) {
      survey.sites.erase(site->second);
      survey.others[site->second] = *reason;
    } else {
      all_macs[site->second] = std::get<double>(outcome);
    }
    by_name.erase(site);
  }
  return all_macs;
}

void conclude(Result& result, const Survey& survey, const Guard::Writer& write) {
  for (const auto& [id, reason] : survey.others) result.float_nodes.push_back({survey.graph.nodes[id].name, reason});
  result.quantized = survey.sites.size();
  result.skeleton = write(survey.sites);
}

}  // namespace

Result quantize(Model& model, const Options& options, const Context& context) {
  const bool is_dynamic = options.dynamic || !options.data;
  prepare(model);
  Survey found = survey(model, options.excluded, is_dynamic);
  require_sites(model, found);

  Result result;
  Ranges ranges;
  WeightStore weights(model, options.weights);
  const Guard::Writer write = [&](const Sites& sites) {
    return is_dynamic ? write_dynamic(model, found.graph, sites, options.rescale, weights)
                      : write_static(model, found.graph, sites, ranges, weights);
  };
  if (!options.data) {
    conclude(result, found, write);
    return result;
  }

  const Samples all = in_small_batches(model, Samples(*options.data, model), context.threads);
  const std::size_t held_out = is_dynamic ? kMostHeldOut : std::clamp<std::size_t>(all.size() / 4, 1, kMostHeldOut);
  const auto [checked, rest] = all.spread(held_out);
  const Samples& calibrating = rest.size() == 0 ? all : rest;
  const Guard guard(model, checked, context);
  if (!is_dynamic) {
    if (options.rescale) result.smoothed = smooth(model, found, calibrating, options.weights, context);
    found = survey(model, options.excluded, is_dynamic);
    ranges = calibrate(model, found, calibrating, options.calibration, context);
    for (const auto& [tensor, range] : ranges) ++result.methods[range.method];
    weights.prefer(compensated_weights(model, found, calibrating, options.weights, context));
  }
  const std::map<NodeId, double> all_macs = keep_matched(model, found, write(found.sites), all[0]);
  require_sites(model, found);

  const Guard::Bound bound =
      options.max_error ? Guard::Bound([&](double) { return *options.max_error; }) : DefaultBound(model, all, context);
  const Guard::Verdict verdict = guard.enforce(found.sites, bound, write);
  for (const auto& [id, error] : verdict.left_float) {
    found.sites.erase(id);
    result.float_nodes.push_back({found.graph.nodes[id].name, "it does the most harm", error});
  }
  double total = 0;
  double in_int8 = 0;
  for (const auto& [id, count] : all_macs) total += count, in_int8 += found.sites.contains(id) ? count : 0;
  result.int8_share = in_int8 / total;
  result.check = {is_dynamic ? 0 : calibrating.size(), is_dynamic || rest.size() > 0 ? guard.samples() : 0,
                  verdict.first_error, verdict.error, verdict.bound};
  conclude(result, found, write);
  return result;
}

}  // namespace qtune::quantize
