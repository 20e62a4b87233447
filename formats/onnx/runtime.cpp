#include "formats/onnx/runtime.h"

#include <algorithm>
#include <csignal>
#include <regex>
#include <utility>

namespace qtune {
namespace {

/// ONNX Runtime 1.24's AMX kernel gives wrong sums in every 32nd row, if the columns leave 17 to 31 over after blocks
/// of
/// 32. So it is kept from AMX. It asks Linux for that once, at its first allocation, and Linux refuses while a signal
/// stack is too small for the tile registers. This runs before main, as a permission that qtune has been given for its
/// own kernels would hold for ONNX Runtime too.
[[gnu::constructor]] void keep_runtime_from_amx() {
  constexpr int kFirstVersionWithoutTheFault = 26;
  constexpr std::size_t kTooSmallForTiles = 8192;
  if (ORT_API_VERSION >= kFirstVersionWithoutTheFault) return;
  std::vector<char> memory(kTooSmallForTiles);
  const stack_t small{.ss_sp = memory.data(), .ss_size = memory.size()};
  stack_t before{};
  if (sigaltstack(&small, &before) != 0) return;
  const OrtApi& api = *OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtAllocator* allocator = nullptr;
  if (api.GetAllocatorWithDefaultOptions(&allocator) == nullptr)
    allocator->Free(allocator, allocator->Alloc(allocator, 1));
  sigaltstack(&before, nullptr);
}

Ort::MemoryInfo cpu_memory() { return Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault); }

Ort::Env& environment() {
  static Ort::Env env = [] {
    Ort::Env made(ORT_LOGGING_LEVEL_FATAL, "qtune");
    made.DisableTelemetryEvents();
    made.CreateAndRegisterAllocator(cpu_memory(), Ort::ArenaCfg(kMaxMemoryBytes, -1, -1, -1));
    return made;
  }();
  return env;
}

Ort::SessionOptions options_for(const RuntimeSettings& settings) {
  Ort::SessionOptions options;
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL).SetIntraOpNumThreads(settings.threads);
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", settings.data_folder.c_str());
  if (settings.mode != RuntimeMode::optimized) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableMemPattern();
  if (settings.mode == RuntimeMode::once) {
    options.AddConfigEntry("session.use_env_allocators", "1").AddConfigEntry("session.disable_prepacking", "1");
  }
  if (settings.mode == RuntimeMode::repeatedly) {
    options.AddConfigEntry("session.force_spinning_stop", "1");  // the caller works between runs
    if (settings.threads == 1) options.DisableCpuMemArena();     // there may be hundreds of these sessions
  }
  if (settings.registrar) settings.registrar(options);
  return options;
}

std::string complaint_of(const Ort::Exception& error) {
  // As in "/src/onnxruntime/core/graph.cc:46 void Check(const std::function<int(int)>&) const [with T = int] ".
  static const std::regex kOrigin(R"(/\S+\.(cc|h):\d+ [^(]{1,400}\([^()]{0,800}(\([^()]{0,200}\)[^()]{0,800})*\))"
                                  R"(( const)?( \[with [^\]]{0,800}\])? )");
  return std::regex_replace(error.what(), kOrigin, "");
}

bool blames_input(OrtErrorCode code) {
  return code == ORT_INVALID_ARGUMENT || code == ORT_INVALID_GRAPH || code == ORT_NOT_IMPLEMENTED;
}

}  // namespace

RuntimeError::RuntimeError(const Ort::Exception& error)
    : std::runtime_error(complaint_of(error)), is_bad_input(blames_input(error.GetOrtErrorCode())) {}

RuntimeSession::RuntimeSession(const std::string& model, std::vector<std::string> outputs,
                               const RuntimeSettings& settings) try
    : outputs_(std::move(outputs)) {
  const Ort::Env& env = environment();  // before the options, which log through it
  session_ = Ort::Session(env, model.data(), model.size(), options_for(settings));
} catch (const Ort::Exception& error) {
  throw RuntimeError(error);
}

std::vector<Ort::Value> RuntimeSession::run(const Feed& feed) try {
  std::vector<const char*> input_names;
  std::vector<const OrtValue*> inputs;
  for (const auto& [name, value] : feed) {
    input_names.push_back(name.c_str());
    inputs.push_back(value);
  }
  std::vector<const char*> output_names(outputs_.size());
  std::ranges::transform(outputs_, output_names.begin(), &std::string::c_str);
  Ort::RunOptions quiet;
  quiet.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  std::vector<OrtValue*> outputs(outputs_.size());
  Ort::ThrowOnError(Ort::GetApi().Run(session_, quiet, input_names.data(), inputs.data(), inputs.size(),
                                      output_names.data(), outputs.size(), outputs.data()));
  return {outputs.begin(), outputs.end()};
} catch (const Ort::Exception& error) {
  throw RuntimeError(error);
}

Ort::Value borrow(const Array& array) try {
  return Ort::Value::CreateTensor(cpu_memory(), const_cast<char*>(array.bytes.data()), array.bytes.size(),
                                  array.shape.data(), array.shape.size(),
                                  static_cast<ONNXTensorElementDataType>(array.element));
} catch (const Ort::Exception& error) {
  throw RuntimeError(error);
}

Array outline_of(const Ort::Value& value) {
  if (value == nullptr || !value.IsTensor() || !value.HasValue()) return {};
  const auto info = value.GetTensorTypeAndShapeInfo();
  return {static_cast<Element>(info.GetElementType()), info.GetShape()};
}

Array copy_of(const Ort::Value& value) {
  Array array = outline_of(value);
  const std::size_t size = elements_of(array.shape) * bytes_of(array.element);
  if (size != 0) array.bytes.assign(static_cast<const char*>(value.GetTensorRawData()), size);
  return array;
}

}  // namespace qtune
