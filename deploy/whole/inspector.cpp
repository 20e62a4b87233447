#include "deploy/whole/inspector.h"

#include <algorithm>

#include "runtime/cpu/cpu_backend.h"
#include "runtime/cuda/cuda_backend.h"
#include "tasks/operator.h"

namespace qtune::whole {

Inspector::Inspector(const Executable& executable, const Signature& signature, const void* const* inputs, int threads)
    : session_(executable, threads), signature_(signature), call_count_(executable.keys_of(signature).size()) {
  if (executable.info().is_gpu != 0) {
    std::unique_ptr<CudaBackend> gpu = open_cuda();
    executor_.stream = gpu->stream();
    backend_ = std::move(gpu);
  } else {
    backend_ = open_cpu(parse_device(executable.info().device), {});  // for its memory and its clock
  }
  const auto add_port = [&](const c::kernels_tensor& tensor) {
    ports_.push_back(memory_.emplace_back(backend_->allocate(tensor.bytes)).get());
    return memory_.back().get();
  };
  for (const c::kernels_tensor& input : std::span(signature.inputs, signature.input_count)) {
    backend_->upload(add_port(input), {static_cast<const std::uint8_t*>(*inputs++), input.bytes});
  }
  std::ranges::for_each(std::span(signature.outputs, signature.output_count), add_port);
}

void Inspector::run_call(std::size_t call) {
  session_.run_call({&signature_, ports_.data(), ports_.data() + signature_.input_count}, call, executor_);
}

std::vector<std::string> Inspector::read_buffers(const Recipe& recipe) {
  std::vector<std::string> buffers(recipe.buffers.size());
  for (std::size_t call = 0; call < recipe.calls.size(); ++call) {
    run_call(call);
    for (const Operand& operand : operands_of(recipe.calls[call].workload)) {
      if (operand.role != Role::output || operand.is_flag) continue;
      const BufferId buffer = recipe.calls[call].tensors.at(std::string(operand.name)).buffer;
      const std::span<const std::uint8_t> place = session_.place_of(signature_, buffer);
      buffers[buffer].resize(place.size());
      backend_->download({reinterpret_cast<std::uint8_t*>(buffers[buffer].data()), place.size()}, place.data());
    }
  }
  return buffers;
}

/// The calls take turns, so that each finds its inputs in place, and on a CPU the caches as an inference leaves them.
std::vector<double> Inspector::time_calls(int inferences) {
  std::vector<Stopwatch> stopwatches;
  stopwatches.reserve(call_count_);
  for (std::size_t call = 0; call < call_count_; ++call) {
    stopwatches.push_back(backend_->stopwatch([] {}, [this, call] { run_call(call); }));
  }
  if (executor_.stream == nullptr) {  // a GPU's stopwatch warms up by itself
    for (std::size_t call = 0; call < call_count_; ++call) run_call(call);
  }
  std::vector<std::vector<double>> times_us(call_count_);
  for (int inference = 0; inference < inferences; ++inference) {
    for (std::size_t call = 0; call < call_count_; ++call) times_us[call].push_back(stopwatches[call]());
  }
  std::vector<double> medians_us(call_count_);
  std::ranges::transform(times_us, medians_us.begin(), median_of);
  return medians_us;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace qtune::whole
