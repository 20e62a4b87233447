#include "deploy/onnxruntime/session.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>

#include "deploy/onnxruntime/format.h"
#include "deploy/onnxruntime/operators/register.h"
#include "base/message.h"
#include "formats/onnx/save.h"
#include "formats/onnx/values.h"

namespace qtune::ort {
namespace {

using namespace importer;

Inference run(Ort::Session& session, const Model& model, const Arrays& inputs, int repeat) {
  std::vector<const char*> input_names;
  std::vector<Ort::Value> input_values;
  for (const auto& [name, array] : inputs) {
    input_names.push_back(name.c_str());
    input_values.push_back(borrow(array));
  }
  std::vector<const char*> output_names(model.outputs.size());
  std::ranges::transform(model.outputs, output_names.begin(), &std::string::c_str);
  Ort::RunOptions quiet;
  quiet.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);

  std::vector<Ort::Value> outputs;
  std::vector<double> times_ms;
  for (int i = 0; i <= repeat; ++i) {
    const auto start = std::chrono::steady_clock::now();
    outputs = session.Run(quiet, input_names.data(), input_values.data(), inputs.size(), output_names.data(),
                          output_names.size());
    if (i > 0)
      times_ms.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times_ms);
  Inference inference{.latency_ms = (times_ms[(repeat - 1) / 2] + times_ms[repeat / 2]) / 2};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr && outputs[i].IsTensor()) inference.outputs[model.outputs[i]] = copy_of(outputs[i]);
  }
  return inference;
}

}  // namespace

Prepare with_operators(const std::filesystem::path& kernels) {
  return [kernels](OrtSessionOptions* options) {
    if (!kernels.empty()) Ort::UnownedSessionOptions(options).AddConfigEntry(kKernelsEntry, kernels.c_str());
    Ort::ThrowOnError(RegisterCustomOps(options, OrtGetApiBase()));
  };
}

std::filesystem::path operators_library() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&RegisterCustomOps), &library);
  return std::filesystem::weakly_canonical(library.dli_fname);
}

Inference infer(const Model& model, const Skeleton& rewritten, const Arrays& inputs, const RunOptions& options) try {
  Ort::SessionOptions settings = options_for(model);
  settings.SetIntraOpNumThreads(options.threads);
  options.prepare(settings);
  Ort::Session session = open_session(serialize(model, rewritten), settings);
  return run(session, model, inputs, options.repeat);
} catch (const Ort::Exception& error) {
  const std::string message =
      one_line(text::format("ONNX Runtime cannot run '{}': {}", model.path.string(), complaint_of(error)));
  const OrtErrorCode code = error.GetOrtErrorCode();
  constexpr std::string_view kNewest = "for domain ai.onnx is till opset ";
  if (const std::size_t at = message.find(kNewest); at != std::string::npos) {
    refuse("'{}' needs opset {}, and the newest that this ONNX Runtime has is {}; export it with that opset",
           model.path.string(), opset_of(model), std::stoi(message.substr(at + kNewest.size())));
  }
  if (code == ORT_INVALID_ARGUMENT || code == ORT_INVALID_GRAPH || code == ORT_NOT_IMPLEMENTED) {
    throw std::invalid_argument(message);
  }
  throw std::runtime_error(message);
}

}  // namespace qtune::ort
