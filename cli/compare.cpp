#include "quantize/compare/compare.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/staged_file.h"
#include "dashboard/page.h"
#include "formats/onnx/sample.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"

namespace qtune::cli {
namespace {

using quantize::Comparison;

constexpr std::size_t kNodesShown = 10;

/// An output's figures are those of its worst part.
struct Figures {
  explicit Figures(const quantize::OutputReport& output)
      : name(output.name),
        part(output.fidelity.worst_part()),
        sums(output.fidelity.sums_of(part)),
        agreement(output.fidelity.top1_agreement()) {}

  std::string name;
  quantize::Part part;
  quantize::Sums sums;
  std::optional<double> agreement;
};

Json to_json(const Figures& figures) {
  return {{"error", figures.sums.error()},
          {"snr_db", figures.sums.snr_db()},
          {"cosine", figures.sums.cosine()},
          {"top1_agreement", figures.agreement ? Json(*figures.agreement) : Json()},
          {"part", figures.part.description()}};
}

Json to_json(const Compare& command, const Comparison& comparison, const Figures& worst) {
  Json json = to_json(worst);
  const auto& accuracy = comparison.accuracy;
  json.update({{"accuracy", accuracy ? Json{{"model", accuracy->first}, {"other", accuracy->second}} : Json()},
               {"model", command.model},
               {"other", command.other},
               {"samples", comparison.samples},
               {"notices", comparison.notices},
               {"outputs", Json::array()},
               {"nodes", Json::array()}});
  for (const quantize::OutputReport& output : comparison.outputs)
    json["outputs"].emplace_back(to_json(Figures(output)))["name"] = output.name;
  for (const auto& [node, model, position, error, parts, cause, detail] : comparison.findings) {
    json["nodes"].push_back({{"node", node},
                             {"error", error},
                             {"cause", name_of(cause)},
                             {"detail", detail},
                             {"remedy", remedy_for(cause)},
                             {"model", model.string()},
                             {"position", position},
                             {"parts",
                              {{"clipping", parts.clipping},
                               {"rounding", parts.rounding},
                               {"weights", parts.weights},
                               {"saturation", parts.saturation}}}});
  }
  return json;
}

void print(const Compare& command, const Comparison& comparison) {
  std::vector<std::vector<std::string>> rows{{"output", "error", "SNR dB", "cosine", "top-1 agreement"}};
  for (const quantize::OutputReport& output : comparison.outputs) {
    const auto [name, part, sums, agreement] = Figures(output);
    rows.push_back({part.is_main() ? name : text::format("{}, in {}", name, part.description()), fixed(sums.error(), 4),
                    fixed(sums.snr_db(), 1), fixed(sums.cosine(), 5),
                    agreement ? fixed(100 * *agreement, 1, "%") : "-"});
  }
  print_table("lrrrr", rows);
  if (const auto& accuracy = comparison.accuracy) {
    print_line(text::format("accuracy: {:.2f}% for '{}', {:.2f}% for '{}'", 100 * accuracy->first, command.model,
                            100 * accuracy->second, command.other));
  }
  if (comparison.findings.empty()) return;

  rows = {{"node", "own error", "likely cause", ""}};
  std::vector<quantize::Cause> causes;
  for (const quantize::Finding& finding : comparison.findings | std::views::take(kNodesShown)) {
    rows.push_back(
        {finding.model == command.other ? finding.node : text::format("{} of {}", finding.node, command.model),
         fixed(finding.error, 4), std::string(name_of(finding.cause)), finding.detail});
    if (std::ranges::count(causes, finding.cause) == 0) causes.push_back(finding.cause);
  }
  print_line("");
  print_table("lrll", rows);
  if (comparison.findings.size() > kNodesShown)
    print_line(text::format("and {} more, in --json", comparison.findings.size() - kNodesShown));
  print_line("");
  for (const quantize::Cause cause : causes) print_line(text::format("{}: {}", name_of(cause), remedy_for(cause)));
}

}  // namespace

int execute(const Compare& command) {
  const importer::Model reference = importer::load_model(command.model);
  const importer::Model other = importer::load_model(command.other);
  std::optional<Destination> report;
  if (command.report) {
    Paths in_use = importer::files_of_samples(command.data);
    in_use.push_back(command.labels.value_or(""));
    for (const importer::Model* model : {&reference, &other})
      std::ranges::copy(importer::files_of(*model), std::back_inserter(in_use));
    report.emplace(*command.report, in_use);
  }

  ProgressLine line;
  const Comparison comparison =
      quantize::compare(reference, other, command.data, command.labels,
                        {command.threads, [&](auto stage, auto done, auto total) { line.show(stage, done, total); }});
  line.clear();
  for (const std::string& notice : comparison.notices) tell(notice);
  const std::vector<Figures> outputs(comparison.outputs.begin(), comparison.outputs.end());
  const Figures worst = std::ranges::max(outputs, {}, [](const Figures& output) { return output.sums.error(); });
  const Json json = to_json(command, comparison, worst);
  command.json ? print_json(json) : print(command, comparison);
  if (report) {
    write_output(*report, dashboard::comparison_page(
                              json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)));
  }
  if (!command.max_error || worst.sums.error() <= *command.max_error) return kDone;
  tell(text::format("the error of {:.3g} is past --max-error {:g}; the nodes above say why", worst.sums.error(),
                    *command.max_error));
  return kFailed;
}

}  // namespace qtune::cli
