// The commands that make a whole model's executable. Like those of commands.h, each is one call.
#pragma once

#include "deploy/whole/manifest.h"
#include "formats/onnx/whole_check.h"
#include "tuner/commands/commands.h"

namespace qtune {

struct WholeBuildReport : BuildReport {
  whole::ModelManifest manifest;  // if it was written
};

/// tune build --whole.
WholeBuildReport build_whole(const BuildOptions& options, const Registry& registry, const Feedback& feedback);

struct WholeInferOptions {
  SourceOptions source;  // the model; its inputs decide the sizes
  TargetChoice choice;
  std::optional<std::string> history;
  std::optional<std::string> kernels;  // a folder that tune build wrote
  std::string inputs;                  // a sample
  std::string output;                  // an .npz
  int repeat = 1;
  bool check = false;
  bool profile = false;
  bool strict = false;  // nothing is compiled or run unless every kernel is exact
};

struct WholeInferReport {
  std::string device;
  std::vector<whole::ModelManifest::Kernel> kernels;  // of this inference, with their counts in it

  bool has_run = false;                   // if not, `strict` stopped it, and the members below are not set
  whole::ModelManifest::Sized signature;  // its calls are positions in `kernels`
  std::int64_t weight_bytes = 0;
  double latency_ms = 0;
  std::vector<double> call_times_us;
  std::vector<whole::CallCheck> checks;
};

/// tune infer --whole.
WholeInferReport infer_whole(const WholeInferOptions& options, const Registry& registry, const Feedback& feedback);

}  // namespace qtune
