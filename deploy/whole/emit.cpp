#include "deploy/whole/emit.h"

#include "base/format.h"
#include "deploy/emit/c_code.h"
#include "deploy/emit/folder.h"
#include "deploy/emit/manifest.h"
#include "tasks/key.h"

namespace qtune::whole {
namespace {

std::string weights_file_of(const std::string& name) { return name + ".weights"; }

std::vector<ModelManifest::Tensor> tensors_of(const std::vector<Port>& ports) {
  std::vector<ModelManifest::Tensor> tensors;
  tensors.reserve(ports.size());
  for (const Port& port : ports) tensors.push_back({port.name, std::string(type_name_of(port)), port.shape});
  return tensors;
}

/// No text of the model's is in it but inside the image's numbers, so no name can become code.
std::string source_of(const std::string& name, Target target, const std::string& image) {
  const auto part = [&](std::string_view file) {
    return aot::fixed_part(text::format("whole/runtime/{}", file), name);
  };
  const bool is_gpu = target == Target::cuda;
  const std::string data =
      text::format("/* ---- The image ---- */\n\nstatic const struct target* const kBuiltFor = &{};\n{}",
                   is_gpu ? "kGpuTarget" : "kCpuTarget", aot::array_of("kImage", image));
  std::string source = aot::start_of_source(name);
  for (const std::string& section : {part("system.h"), part("image.h"), part("runtime.c"),
                                     part(is_gpu ? "cuda.c" : "cpu.c"), data, part("embedded.c")}) {
    source.append("\n").append(section);
  }
  return source;
}

}  // namespace

std::vector<ModelManifest::Kernel> kernels_of(const aot::Build& build) {
  std::vector<ModelManifest::Kernel> kernels;
  for (const aot::BuiltKernel& kernel : build.kernels) {
    const Answer& answer = kernel.answer;
    kernels.push_back({key_of(kernel.task.workload), kernel.task.count, std::string(name_of(answer.source)),
                       answer.reason, answer.schedule.template_name, answer.schedule.config, answer.time_us,
                       aot::was_checked(kernel)});
  }
  return kernels;
}

ModelManifest manifest_of(std::span<const Recipe> recipes, const aot::Build& build, const Linked& linked) {
  ModelManifest manifest{.name = build.name,
                         .device = name_of(build.device),
                         .compiler = build.compiler,
                         .image = path_of_image(linked.image),
                         .weights = weights_file_of(build.name),
                         .weight_bytes = linked.weight_bytes,
                         .kernels = kernels_of(build)};
  std::map<std::string, std::size_t> position_by_key;
  for (const ModelManifest::Kernel& kernel : manifest.kernels)
    position_by_key.emplace(kernel.key, position_by_key.size());
  for (const Recipe& recipe : recipes) {
    const auto& [sizes, launches, arena_bytes] = linked.signatures.at(manifest.signatures.size());
    ModelManifest::Sized signature{sizes, tensors_of(recipe.inputs), tensors_of(recipe.outputs), launches, arena_bytes};
    for (const Invocation& call : recipe.calls) {
      signature.calls.push_back({position_by_key.at(key_of(call.workload)), call.nodes});
    }
    manifest.signatures.push_back(std::move(signature));
  }
  return manifest;
}

void check_model_folder(const std::filesystem::path& folder, const std::string& name, const Paths& in_use) {
  aot::check_folder(folder, name, in_use);
  aot::check_weights_destination(folder / weights_file_of(name), in_use);
}

void write_model(const ModelManifest& manifest, const Linked& linked, const std::filesystem::path& folder,
                 const Paths& in_use) {
  const std::string& name = manifest.name;
  check_model_folder(folder, name, in_use);
  const std::string header = std::string(aot::kBanner) + aot::fixed_part("whole/runtime/model.h", name);
  const std::string source = source_of(name, parse_device(manifest.device).target, linked.image);
  const std::string listing = text_of(manifest);
  aot::write_files({{manifest.image, {linked.image}},
                    {manifest.weights, linked.weights.parts()},
                    {name + ".h", {header}},
                    {name + ".c", {source}},
                    {aot::kManifest, {listing}}},
                   folder, in_use);
}

}  // namespace qtune::whole
