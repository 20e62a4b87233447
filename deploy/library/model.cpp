#include <bit>
#include <memory>

#include "deploy/library/boundary.h"
#include "deploy/whole/manifest.h"

using namespace qtune;
using namespace qtune::deploy;

// NOLINTBEGIN(readability-identifier-naming): C's names
struct qtune_model {
  whole::Executable executable;
};

struct qtune_session {
  whole::ModelSession session;
};
// NOLINTEND(readability-identifier-naming)

namespace {

static_assert(sizeof(qtune_tensor) == sizeof(whole::c::kernels_tensor));
static_assert(sizeof(qtune_signature) == sizeof(whole::Signature));
static_assert(sizeof(qtune_model_info) == sizeof(whole::c::kernels_model_info));

/// The frame around an entry point that finds a signature.
qtune_status find_signature(const qtune_model* model, const qtune_signature** signature, const auto& find) {
  return guarded([&] {
    *required(signature, "the address for the result") = nullptr;
    *signature = reinterpret_cast<const qtune_signature*>(&find(required(model, "the model")->executable));
  });
}

/// The frame around one that uses a session. `use` takes that, and the executor as the runtime does.
qtune_status use_session(qtune_session* session, const qtune_executor* executor, const auto& use) {
  return guarded([&] {
    if (executor == nullptr) return use(required(session, "the session")->session, nullptr);
    const auto given = std::bit_cast<kernels_executor>(sized(executor, "the executor"));
    use(required(session, "the session")->session, &given);
  });
}

whole::Tensors tensors_of(const qtune_signature* signature, const void* const* inputs, void* const* outputs) {
  return {reinterpret_cast<const whole::Signature*>(signature), inputs, outputs};
}

}  // namespace

qtune_status qtune_model_load(const char* folder, qtune_model** model) {
  return create(model, [&] {
    const std::filesystem::path path = required(folder, "the folder");
    return std::make_unique<qtune_model>(whole::open_folder(path, whole::read_model_manifest(path)));
  });
}

void qtune_model_free(qtune_model* model) { delete model; }

const qtune_model_info* qtune_model_describe(const qtune_model* model) {
  return model != nullptr ? reinterpret_cast<const qtune_model_info*>(&model->executable.info()) : nullptr;
}

qtune_status qtune_model_find(const qtune_model* model, const char* sizes, const qtune_signature** signature) {
  return find_signature(model, signature,
                        [&](const whole::Executable& executable) -> auto& { return executable.find(sizes); });
}

qtune_status qtune_model_match(const qtune_model* model, const qtune_tensor* inputs, size_t input_count,
                               const qtune_signature** signature) {
  return find_signature(model, signature, [&](const whole::Executable& executable) -> auto& {
    if (input_count != 0) required(inputs, "the list of inputs");
    return executable.match({reinterpret_cast<const whole::c::kernels_tensor*>(inputs), input_count});
  });
}

qtune_status qtune_session_create(const qtune_model* model, int32_t threads, qtune_session** session) {
  return create(session, [&] {
    return std::make_unique<qtune_session>(whole::ModelSession(required(model, "the model")->executable, threads));
  });
}

void qtune_session_free(qtune_session* session) { delete session; }

qtune_status qtune_session_run(qtune_session* session, const qtune_signature* signature, const void* const* inputs,
                               void* const* outputs, const qtune_executor* executor) {
  return use_session(session, executor, [&](whole::ModelSession& own, const kernels_executor* given) {
    own.run(tensors_of(signature, inputs, outputs), given);
  });
}

qtune_status qtune_session_run_host(qtune_session* session, const qtune_signature* signature, const void* const* inputs,
                                    void* const* outputs, const qtune_executor* executor) {
  return use_session(session, executor, [&](whole::ModelSession& own, const kernels_executor* given) {
    own.run_host(tensors_of(signature, inputs, outputs), given);
  });
}

qtune_status qtune_session_status(qtune_session* session, const qtune_executor* executor) {
  return use_session(session, executor,
                     [](whole::ModelSession& own, const kernels_executor* given) { own.check_status(given); });
}
