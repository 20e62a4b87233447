#include "deploy/onnxruntime/session.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>

#include "base/message.h"
#include "deploy/onnxruntime/format.h"
#include "deploy/onnxruntime/operators/register.h"
#include "formats/onnx/runtime.h"
#include "formats/onnx/save.h"

namespace qtune::ort {

Registrar with_operators(const std::filesystem::path& kernels) {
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

Inference run_model(const Model& model, const Arrays& inputs, const TimingOptions& options) try {
  RuntimeSession session(serialize(model), model.outputs,
                         {RuntimeMode::optimized, model.graph.data_folder, options.threads, options.registrar});
  Feed feed;
  for (const auto& [name, array] : inputs) feed.emplace_back(name, borrow(array));
  std::vector<Ort::Value> outputs = session.run(feed);
  std::vector<double> times_ms(options.repeat);
  for (double& time_ms : times_ms) {
    const auto start = std::chrono::steady_clock::now();
    outputs = session.run(feed);
    time_ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times_ms);
  Inference inference{.latency_ms = (times_ms[(options.repeat - 1) / 2] + times_ms[options.repeat / 2]) / 2};
  for (std::size_t i = 0; i < outputs.size(); ++i) inference.outputs[model.outputs[i]] = copy_of(outputs[i]);
  return inference;
} catch (const RuntimeError& error) {
  const std::string message =
      one_line(text::format("ONNX Runtime cannot run '{}': {}", model.path.string(), error.what()));
  constexpr std::string_view kNewest = "for domain ai.onnx is till opset ";
  if (const std::size_t at = message.find(kNewest); at != std::string::npos) {
    refuse("'{}' needs opset {}, and the newest that this ONNX Runtime has is {}; export it with that opset",
           model.path.string(), model.graph.opsets.at(""), std::stoi(message.substr(at + kNewest.size())));
  }
  if (error.is_bad_input) throw std::invalid_argument(message);
  throw std::runtime_error(message);
}

}  // namespace qtune::ort
