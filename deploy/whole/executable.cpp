#include "deploy/whole/executable.h"

#include <cstdio>

#include "deploy/whole/image.h"
#include "deploy/whole/runtime/system.h"

// Most of the runtime's functions are static, so that several builds can be linked into one program.
namespace qtune::whole::c {
// NOLINTBEGIN(bugprone-suspicious-include)
#include "deploy/whole/runtime/runtime.c"
// The targets call the common code.
#include "deploy/whole/runtime/cpu.c"
#include "deploy/whole/runtime/cuda.c"
// NOLINTEND(bugprone-suspicious-include)
}  // namespace qtune::whole::c

namespace qtune::whole {
namespace {

[[noreturn]] void throw_last_error(kernels_status status) {
  if (status == KERNELS_BAD_ARGUMENT) throw std::invalid_argument(c::kernels_last_error());
  if (status == KERNELS_NO_MEMORY) throw LackOfMemory(c::kernels_last_error());
  throw std::runtime_error(c::kernels_last_error());
}

void check(kernels_status status) {
  if (status != KERNELS_OK) throw_last_error(status);
}

/// `open` is one of the runtime's two functions that open a model, less the arguments that say where its weights are.
std::shared_ptr<const c::kernels_model> load(std::string image, const auto& open) {
  check_image(image);
  const auto kept = std::make_shared<const std::string>(std::move(image));
  const bool is_gpu = kept->at(header_of(*kept).isa) == '\0';
  c::kernels_model* model = nullptr;
  check(open(kept->data(), is_gpu ? &c::kGpuTarget : &c::kCpuTarget, &model));
  return {model, [kept](c::kernels_model* loaded) { c::kernels_model_free(loaded); }};
}

/// Texts in memory, read one after another as a file.
struct Concatenation {
  static ssize_t read(void* state, char* to, std::size_t most) {
    auto& [parts, next] = *static_cast<Concatenation*>(state);
    if (next == parts.size()) return 0;
    const std::size_t bytes = parts[next].copy(to, most);
    parts[next].remove_prefix(bytes);
    if (parts[next].empty()) ++next;
    return static_cast<ssize_t>(bytes);
  }

  std::vector<std::string_view> parts;  // none is empty
  std::size_t next = 0;
};

const c::image_signature& row_of(const c::kernels_model* model, const Signature& signature) {
  return *c::signature_at(model, &signature - model->signatures);
}

}  // namespace

Executable::Executable(std::string image, const WeightsFile& weights) {
  Concatenation contents{weights.parts()};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(fopencookie(&contents, "r", {.read = Concatenation::read}),
                                                             std::fclose);
  if (!file) throw std::bad_alloc();
  model_ = load(std::move(image), [&](const void* bytes, const c::target* target, c::kernels_model** model) {
    return c::open_model(bytes, target, file.get(), "in memory", model);
  });
}

Executable::Executable(std::string image, const std::filesystem::path& weights)
    : model_(load(std::move(image), [&](const void* bytes, const c::target* target, c::kernels_model** model) {
        return c::open_model_at(bytes, target, weights.c_str(), model);
      })) {}

const c::kernels_model_info& Executable::info() const { return *c::kernels_model_describe(get()); }

const Signature& Executable::find(const char* sizes) const {
  const Signature* signature = nullptr;
  const kernels_status status = c::kernels_model_find(get(), sizes, &signature);
  if (signature == nullptr) throw_last_error(status);
  return *signature;
}

const Signature& Executable::match(std::span<const c::kernels_tensor> inputs) const {
  const Signature* signature = nullptr;
  const kernels_status status = c::kernels_model_match(get(), inputs.data(), inputs.size(), &signature);
  if (signature == nullptr) throw_last_error(status);
  return *signature;
}

std::vector<std::string_view> Executable::keys_of(const Signature& signature) const {
  const c::table calls = row_of(get(), signature).calls;
  std::vector<std::string_view> keys;
  for (const c::image_call& call : std::span(ROWS(get(), c::image_call, calls), calls.count)) {
    keys.emplace_back(c::text_at(get(), call.key));
  }
  return keys;
}

ModelSession::ModelSession(Executable executable, int threads)
    : executable_(std::move(executable)), session_(nullptr, c::kernels_session_free) {
  c::kernels_session* created = nullptr;
  check(c::kernels_session_create(executable_.get(), threads, &created));
  session_.reset(created);
}

void ModelSession::run(const Tensors& on_device, const kernels_executor* executor) {
  check(c::kernels_session_run(session_.get(), on_device.signature, on_device.inputs, on_device.outputs, executor));
}

void ModelSession::run_host(const Tensors& on_host, const kernels_executor* executor) {
  check(c::kernels_session_run_host(session_.get(), on_host.signature, on_host.inputs, on_host.outputs, executor));
}

void ModelSession::check_status(const kernels_executor* executor) {
  check(c::kernels_session_status(session_.get(), executor));
}

void ModelSession::run_call(const Tensors& on_device, std::size_t call, const kernels_executor& executor) {
  const c::kernels_model* const model = executable_.get();
  std::size_t signature = 0;
  check(c::bind_ports(session_.get(), on_device.signature, on_device.inputs, on_device.outputs, &signature));
  const kernels_executor chosen = model->info.is_gpu != 0 ? executor : c::executor_on_cpu(session_.get(), &executor);
  const c::image_call* const calls = ROWS(model, c::image_call, c::signature_at(model, signature)->calls);
  check(c::make_call(model, calls + call, session_->bases, &chosen));
}

std::span<const std::uint8_t> ModelSession::place_of(const Signature& signature, std::size_t buffer) const {
  const c::kernels_model* const model = executable_.get();
  const auto [base, offset, bytes] = ROWS(model, c::image_place, row_of(model, signature).places)[buffer];
  return {reinterpret_cast<const std::uint8_t*>(session_->bases[base]) + offset, static_cast<std::size_t>(bytes)};
}

}  // namespace qtune::whole
