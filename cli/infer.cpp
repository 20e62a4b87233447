#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "deploy/onnxruntime/check.h"
#include "deploy/onnxruntime/choose.h"
#include "deploy/onnxruntime/session.h"
#include "runtime/cpu/host_device.h"
#include "tasks/key.h"
#include "formats/onnx/bindings.h"
#include "base/message.h"
#include "formats/numpy/npy.h"
#include "formats/onnx/sample.h"
#include "formats/onnx/save.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace qtune::cli {
namespace {

namespace fs = std::filesystem;
using importer::refuse;

/// What the command reads, and so must not overwrite.
Paths files_read_by(const Infer& command, const importer::Model& model) {
  Paths files = importer::files_of(model);
  std::ranges::copy(importer::files_of_samples(command.inputs), std::back_inserter(files));
  files.emplace_back(command.history.value_or(kDefaultHistory));
  if (std::error_code missing; command.kernels) {
    std::ranges::copy(fs::recursive_directory_iterator(*command.kernels, missing), std::back_inserter(files));
  }
  return files;
}

void check_destinations(const Infer& command, const importer::Model& model, Paths in_use) {
  if (!command.save.empty()) {
    std::ranges::copy(importer::check_model_destination(model, command.save, in_use), std::back_inserter(in_use));
  }
  static_cast<void>(Destination(command.output, in_use));
}

std::optional<std::string> history_of(const Infer& command) {
  return command.history || !fs::exists(kDefaultHistory) ? command.history : kDefaultHistory;
}

ort::Selection choose(const Infer& command, ort::Replacements& replacements) {
  if (!command.kernels)
    return ort::choose_from_history(history_of(command), choose_device(command.choice), replacements);
  ort::Selection selection = ort::choose_from_build(*command.kernels, replacements);
  const Device device = parse_device(replacements.choices.front().device);
  if (device.target == command.choice.target.value_or(device.target)) return selection;
  refuse("'{}' was built for '{}'; leave out --target, or build it for that one", *command.kernels, name_of(device));
}

Json json_of(const ort::Selection& selection) {
  Json tasks = Json::array();
  for (const auto& [key, chosen] : selection) {
    tasks.push_back({{"key", key},
                     {"count", chosen.count},
                     {"source", name_of(chosen.source)},
                     {"reason", chosen.reason},
                     {"schedule", chosen.choice.schedule}});
  }
  return tasks;
}

/// Whether all are exact.
bool tell_sources(const ort::Selection& selection, const Device& device) {
  std::map<Source, int> counts;
  for (const auto& [key, chosen] : selection) ++counts[chosen.source];
  std::string summary;
  for (const auto& [source, count] : counts) summary += text::format(", {} {}", count, name_of(source));
  tell(text::format("{} on '{}':{}", counted(selection.size(), "kernel"), name_of(device), summary.substr(1)));
  return counts[Source::exact] == std::ssize(selection);
}

ort::Inference run(const Infer& command, const importer::Model& model, const importer::Skeleton& rewritten,
                   const importer::Arrays& inputs) {
  ort::Inference inference = ort::infer(model, rewritten, inputs,
                                        {ort::with_operators(command.kernels.value_or("")),
                                         host_device(Isa::portable, command.choice.threads).units, command.repeat});
  std::erase_if(inference.outputs,
                [](const auto& output) { return importer::numpy_name_of(output.second.element).empty(); });
  for (const std::string& name : model.outputs) {
    if (!inference.outputs.contains(name))
      tell(text::format("leaving out '{}', which is no array of NumPy's numbers", name));
  }
  if (inference.outputs.empty()) refuse("no output can be written; make a tensor of numbers an output of the model");
  return inference;
}

/// Whether all hold.
bool report(const std::vector<ort::Verdict>& verdicts, Json& result) {
  Json& nodes = result["check"] = Json::array();
  std::size_t held = 0;
  for (const auto& verdict : verdicts) {
    nodes.push_back({{"node", verdict.node},
                     {"error", verdict.error ? Json(*verdict.error) : Json()},
                     {"allowed", verdict.allowed()},
                     {"checked", verdict.error.has_value()},
                     {"note", verdict.note}});
    held += verdict.error ? 1 : 0;
    if (verdict.note.empty()) continue;
    tell(text::format("--check: node '{}'{}: {}", verdict.node, verdict.error ? "" : " is not checked", verdict.note));
  }
  const auto first = std::ranges::find_if_not(verdicts, &ort::Verdict::holds);
  if (first == verdicts.end()) {
    tell(text::format("--check: {} held against ONNX Runtime's own, and none differs by more than is allowed",
                      counted(held, "node")));
    return true;
  }
  tell(text::format(
      "--check: node '{}' is the first that differs from ONNX Runtime's own: by {:.3g} {}, where {:g} is allowed",
      first->node, *first->error,
      first->out == Type::f32 || first->out == Type::f16 ? "of its largest output" : "steps", first->allowed()));
  return false;
}

int infer(const Infer& command, const importer::Model& model, const importer::Arrays& inputs, const Paths& in_use) {
  const Layout layout = command.source.layout.empty() ? Layout::nhwc : parse_layout(command.source.layout);
  ort::Replacements replacements = ort::find_replacements(
      model, importer::nearest_shapes(model.inputs, importer::shapes_of(inputs), shapes_of(command.source).dims),
      layout);
  const ort::Selection selection = choose(command, replacements);
  const Device device = parse_device(replacements.choices.front().device);
  Json result{{"device", name_of(device)}, {"tasks", json_of(selection)}};
  if (!tell_sources(selection, device) && command.strict) {
    tell("--strict: not every kernel is exact; tune them with tune run, or name the tuned sizes with --dim");
    if (command.json) print_json(result);
    return kFailed;
  }
  if (device.target == Target::cuda) {
    tell("each node's tensors are copied to the GPU and back: this checks results, and is no way to serve");
  }

  const importer::Skeleton rewritten = ort::rewrite(model, replacements);
  const ort::Inference inference = run(command, model, rewritten, inputs);
  importer::write_npz(command.output, inference.outputs, in_use);
  result["replaced"] = replacements.matches.size();
  result["latency_ms"] = inference.latency_ms;
  result["library"] = ort::operators_library().string();
  if (!command.save.empty()) {
    importer::save_model(model, rewritten, command.save, in_use);
    tell(text::format("'{}' needs the operators in {}", command.save, ort::operators_library().string()));
  }
  const bool holds =
      !command.check ||
      report(ort::check(model, replacements, inputs, ort::with_operators(command.kernels.value_or(""))), result);
  if (command.json) {
    print_json(result);
  } else {
    print_line(
        text::format("{} replaced, {:.3f} ms", counted(replacements.matches.size(), "node"), inference.latency_ms));
  }
  return holds ? kDone : kFailed;
}

}  // namespace

int execute(const Infer& command) {
  const importer::Model model = importer::load_model(command.source.path);
  const importer::Arrays inputs = importer::read_sample(command.inputs, model);
  const Paths in_use = files_read_by(command, model);
  check_destinations(command, model, in_use);
  try {
    return infer(command, model, inputs, in_use);
  } catch (const std::exception&) {
    importer::require_equal_dimensions(model, inputs);
    throw;
  }
}

}  // namespace qtune::cli
