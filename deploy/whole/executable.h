// The C runtime, linked. runtime/interface.h describes what these wrap, and runtime/image.h what they run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/launcher/kernels.h"
#include "deploy/whole/weights_file.h"

namespace qtune::whole {

namespace c {
#include "deploy/whole/runtime/interface.h"
}

using Signature = c::kernels_signature;

/// Unlike std::bad_alloc, it says how much is needed.
class LackOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A loaded model. Copies share it. Each function here throws std::invalid_argument, LackOfMemory or
/// std::runtime_error, and the first also for an image that is damaged or of another version.
class Executable {
 public:
  Executable(std::string image, const WeightsFile& weights);
  Executable(std::string image, const std::filesystem::path& weights);

  const c::kernels_model* get() const { return model_.get(); }
  const c::kernels_model_info& info() const;

  const Signature& find(const char* sizes) const;
  const Signature& match(std::span<const c::kernels_tensor> inputs) const;

  /// Of the task of each call, in the order in which they run.
  std::vector<std::string_view> keys_of(const Signature& signature) const;

 private:
  std::shared_ptr<const c::kernels_model> model_;
};

/// What one inference reads and writes.
struct Tensors {
  const Signature* signature = nullptr;
  const void* const* inputs = nullptr;
  void* const* outputs = nullptr;
};

/// It keeps its executable loaded.
class ModelSession {
 public:
  ModelSession(Executable executable, int threads);

  void run(const Tensors& on_device, const kernels_executor* executor = nullptr);
  void run_host(const Tensors& on_host, const kernels_executor* executor = nullptr);
  void check_status(const kernels_executor* executor = nullptr);

  /// One call of an inference, by plain launches. On a GPU, the model's context must be this thread's.
  void run_call(const Tensors& on_device, std::size_t call, const kernels_executor& executor);

  /// Where the last run_call had an inner or an output buffer of the signature's recipe, in the device's memory.
  std::span<const std::uint8_t> place_of(const Signature& signature, std::size_t buffer) const;

 private:
  Executable executable_;
  std::unique_ptr<c::kernels_session, void (*)(c::kernels_session*)> session_;
};

}  // namespace qtune::whole
