#include "quantize/quantize.h"

#include <algorithm>

#include "quantize/compensate.h"
#include "quantize/guard/guard.h"
#include "quantize/guard/made_up.h"
#include "quantize/multiply_adds.h"
#include "quantize/prepare.h"
#include "quantize/writer.h"
#include "formats/onnx/inference.h"
#include "graph/passes/match.h"
#include "base/message.h"
#include "formats/onnx/sample.h"

namespace qtune::quantize {
namespace {

constexpr std::size_t kMostHeldOut = 32;
constexpr std::size_t kMostStudied = 96;  // besides those

void require_sites(const Model& model, const Survey& survey) {
  if (!survey.sites.empty()) return;
  if (survey.others.empty())
    refuse("'{}' has no matmul or convolution to quantize; use it as it is", model.path.string());
  const auto& [id, reason] = *survey.others.begin();
  refuse("'{}' has no node to quantize: the first, '{}', stays in float as {}; docs/quantize.md says what is quantized",
         model.path.string(), survey.graph.nodes[id].name, reason);
}

void leave_in_float(Survey& survey, NodeId site, const std::string& reason) {
  survey.sites.erase(site);
  survey.others[site] = reason;
}

/// Leaves in float the sites of which `tune extract` would make no task.
void keep_matched(Model& model, Survey& survey, const Skeleton& quantized, const Arrays& sample) {
  const Skeleton original = std::exchange(model.skeleton, quantized);
  const Graph graph = infer_graph(model, {});
  const Matches matches = match_model(model, shapes_of(sample));
  model.skeleton = original;

  std::multimap<std::string, NodeId> by_name;  // equal names keep their order
  for (const NodeId id : survey.sites) by_name.emplace(survey.graph.nodes[id].name, id);
  std::map<NodeId, std::optional<std::string>> obstacles;
  for (const Match& match : matches.found) obstacles[match.nodes.front()] = std::nullopt;
  for (const auto& [node, obstacle] : matches.rejected) obstacles[node] = obstacle.reason;
  for (const auto& [node, obstacle] : obstacles) {
    const auto site = by_name.lower_bound(graph.nodes[node].name);
    if (site == by_name.end() || site->first != graph.nodes[node].name) continue;
    if (obstacle) leave_in_float(survey, site->second, *obstacle);
    by_name.erase(site);
  }
}

void keep_calibrated(Survey& survey, const Ranges& ranges) {
  for (const NodeId id : Sites(survey.sites)) {
    const auto is_unseen = [&](const std::string& name) { return ranges.contains(name) && !ranges.at(name).is_known; };
    if (std::ranges::any_of(survey.graph.nodes[id].inputs, is_unseen))
      leave_in_float(survey, id, "its operand is empty in every sample, so it has no range");
  }
}

/// The same graph with other outputs.
Skeleton with_outputs(const Skeleton& skeleton, const std::vector<std::string>& outputs) {
  Editor editor(skeleton);
  for (NodeId id = 0; id < editor.node_count(); ++id) editor.add(editor.draft_of(id));
  editor.set_outputs(outputs);
  return editor.result();
}

/// While the model is rewritten, the judged tensors are among its outputs. Nothing then renames or rescales them.
void prepare_and_check(Model& model, const Reference& reference) {
  std::vector<std::string> outputs = model.outputs;
  for (const Criterion& criterion : reference.criteria()) {
    if (std::ranges::count(outputs, criterion.tensor()) == 0) outputs.push_back(criterion.tensor());
  }
  model.skeleton = with_outputs(model.skeleton, outputs);
  prepare(model);
  if (const std::optional<double> change = reference.change("checking the prepared model")) {
    refuse(
        "preparing '{}' changes its outputs by {:.3g} before anything is quantized; export it with opset 13 or later, "
        "and with batch normalization folded",
        model.path.string(), *change);
  }
}

void conclude(Result& result, const Model& model, const Survey& survey, const Writer& write) {
  for (const auto& [id, reason] : survey.others) result.float_nodes.push_back({survey.graph.nodes[id].name, reason});
  result.quantized = survey.sites.size();
  result.skeleton = with_outputs(write(survey.sites), model.outputs);
}

void count_share(Result& result, const Model& model, const Survey& survey, const Verdict& verdict,
                 const Samples& samples, int threads) {
  std::vector<NodeId> products(survey.sites.begin(), survey.sites.end());
  for (const auto& [id, reason] : survey.others) products.push_back(id);
  for (const auto& [id, harm] : verdict.left_float) products.push_back(id);
  const std::map<NodeId, double> counts = count_multiply_adds(model, survey.graph, products, samples, threads);
  double total = 0;
  double in_int8 = 0;
  for (const auto& [id, count] : counts) {
    total += count;
    if (survey.sites.contains(id)) in_int8 += count;
  }
  if (total > 0) result.int8_share = in_int8 / total;
  result.uncounted = products.size() - counts.size();
}

std::vector<Judged> judged_of(const Reference& reference, const Measurement& measurement) {
  std::vector<Judged> judged;
  for (std::size_t i = 0; const Criterion& criterion : reference.criteria()) {
    const Measures& measures = measurement.tensors[i++];
    judged.push_back({criterion.guess(), criterion.read(measures), measures.fidelity.sums_of({}).cosine(),
                      measures.fidelity.top1_agreement()});
  }
  return judged;
}

Result quantize_without_data(Model& model, const Graph& original, const Options& options, const Context& context) {
  Result result;
  const Context silent{context.threads};
  if (const std::optional<Reference> reference = reference_on_made_up_inputs(model, original, silent)) {
    prepare_and_check(model, *reference);
  } else {
    prepare(model);
    result.notices.emplace_back("it does not run on made-up inputs, so its float form is not checked either");
  }
  const Survey found = survey(model, options.excluded, /*is_dynamic=*/true);
  require_sites(model, found);
  WeightStore weights(model, options.weights);
  conclude(result, model, found,
           [&](const Sites& sites) { return write_dynamic(model, found.graph, sites, options.rescale, weights); });
  return result;
}

/// Smoothing takes the weights apart, so a model that it changed is read again.
Smoothed smooth_and_check(Model& model, const Reference& reference, const Survey& found, const Samples& samples,
                          const Options& options, const Context& context, Result& result) {
  const Smoothed smoothed = smooth(model, found, samples, options.weights, context);
  const std::optional<double> change = reference.change("checking the smoothed model");
  if (!change) return smoothed;
  result.notices.push_back(text::format("it is not smoothed, as that changed its outputs by {:.3g}", *change));
  model = load_model(model.path);
  prepare_and_check(model, reference);
  return {};
}

}  // namespace

Result quantize(Model& model, const Options& options, const Context& context) {
  const Graph original = infer_graph(model, {});
  require_float(model, original);
  if (!options.data) return quantize_without_data(model, original, options, context);

  const Samples all =
      in_small_batches(model, Samples(*options.data, model), judged_tensors(model, original), context.threads);
  const std::size_t held_out =
      options.dynamic ? kMostHeldOut : std::clamp<std::size_t>(all.size() / 4, 1, kMostHeldOut);
  const auto [checked, rest] = all.spread(held_out);
  const Samples& calibrating = rest.size() == 0 ? all : rest;
  Reference reference(model, original, checked, rest.spread(kMostStudied).first, options.demand, context);
  prepare_and_check(model, reference);
  Survey found = survey(model, options.excluded, options.dynamic);
  require_sites(model, found);

  Result result;
  Ranges ranges;
  WeightStore weights(model, options.weights);
  if (!options.dynamic) {
    if (options.rescale)
      result.smoothed = smooth_and_check(model, reference, found, calibrating, options, context, result);
    found = survey(model, options.excluded, options.dynamic);
    ranges = calibrate(model, found, calibrating, options.calibration, context);
    for (const auto& [tensor, range] : ranges) ++result.methods[range.method];
    keep_calibrated(found, ranges);
    weights.prefer(compensated_weights(model, found, calibrating, options.weights, context));
  }
  const Writer write = [&](const Sites& sites) {
    return options.dynamic ? write_dynamic(model, found.graph, sites, options.rescale, weights)
                           : write_static(model, found.graph, sites, ranges, weights);
  };
  keep_matched(model, found, write(found.sites), all[0]);
  require_sites(model, found);

  const Verdict verdict = enforce(reference, found.sites, write, context);
  for (const auto& [id, harm] : verdict.left_float) {
    found.sites.erase(id);
    result.float_nodes.push_back({found.graph.nodes[id].name, "it does the most harm", harm.error});
  }
  count_share(result, model, found, verdict, all, context.threads);
  result.check = {options.dynamic ? 0 : calibrating.size(),
                  options.dynamic || rest.size() > 0 ? reference.samples() : 0, verdict.first, verdict.last,
                  judged_of(reference, verdict.measurement)};
  conclude(result, model, found, write);
  return result;
}

}  // namespace qtune::quantize
