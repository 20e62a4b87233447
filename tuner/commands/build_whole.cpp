#include "base/message.h"
#include "deploy/whole/choose.h"
#include "deploy/whole/emit.h"
#include "formats/onnx/load.h"
#include "formats/onnx/whole.h"
#include "runtime/compile_cache.h"
#include "tasks/sources.h"
#include "tuner/commands/compile.h"
#include "tuner/commands/whole.h"

namespace qtune {

WholeBuildReport build_whole(const BuildOptions& options, const Registry& registry, const Feedback& feedback) {
  aot::check_name(options.name);
  const SourceOptions& source = options.source;
  if (source.path.empty() || !source.keys.empty() || kind_of_source(source.path) != SourceKind::model) {
    refuse("--whole builds a model's graph and weights, which tasks lack; give the model itself");
  }
  require_own_layout(source);
  const History history = open_history(options.history, registry);
  const Device device = device_of(options.device, options.choice);
  const Model model = load_model(source.path);
  Paths in_use = model.files;
  in_use.emplace_back(options.history.value_or(kDefaultHistory));
  whole::check_model_folder(options.output, options.name, in_use);
  const std::vector<whole::Recipe> recipes = whole::recipes_of(model, shapes_of(source), feedback);
  const auto compiler = with_cache(open_compiler(device), cache_settings_from_environment());

  aot::Build build = whole::choose_kernels(options.name, recipes, history, device, compiler->identity(), feedback);
  BuildReport planned = report_of(build, /*written=*/false);
  if (options.strict && planned.exact < planned.entries.size()) return {std::move(planned)};
  compile_kernels(build, *compiler);
  const whole::Linked linked = whole::link(recipes, build);
  whole::ModelManifest manifest = whole::manifest_of(recipes, build, linked);
  manifest.model_hash = hash_of_files(model.files);
  whole::write_model(manifest, linked, options.output, in_use);
  return {report_of(build, /*written=*/true), std::move(manifest)};
}

}  // namespace qtune
