// qtune.h for C++17: handles that free themselves, and exceptions for statuses. It adds nothing to the library, so it
// works with any C++ runtime. Copies of an object share one handle.
#pragma once

#include <qtune/qtune.h>

#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace qtune::api {

class Error : public std::runtime_error {
 public:
  explicit Error(qtune_status status) : std::runtime_error(qtune_last_error()), status_(status) {}

  qtune_status status() const { return status_; }

 private:
  qtune_status status_;
};

inline void check(qtune_status status) {
  if (status != QTUNE_OK) throw Error(status);
}

/// A struct of the C API with its size set and all else zero, as in `auto operands = blank<qtune_operands>()`.
template <class Struct>
Struct blank() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

inline std::string key_of(const qtune_workload& workload) {
  std::array<char, QTUNE_KEY_CAPACITY> key{};
  check(qtune_workload_key(&workload, key.data(), key.size()));
  return key.data();
}

namespace detail {

template <class Object>
class Handle {
 public:
  Object* get() const { return object_.get(); }

 protected:
  Handle() = default;

  template <class Create, class... Inputs>
  Handle(void (*free)(Object*), Create create, Inputs... inputs) {
    Object* object = nullptr;
    check(create(inputs..., &object));
    object_.reset(object, free);
  }

 private:
  std::shared_ptr<Object> object_;
};

}  // namespace detail

class Device : public detail::Handle<qtune_device> {
 public:
  explicit Device(const qtune_device_options& options) : Handle(qtune_device_free, qtune_device_open, &options) {}
  explicit Device(const std::string& name, int threads = 0)
      : Device({sizeof(qtune_device_options), name.c_str(), nullptr, nullptr, threads}) {}

  std::string name() const { return qtune_device_name(get()); }
};

class History : public detail::Handle<qtune_history> {
 public:
  /// An empty one.
  History() = default;
  explicit History(const std::string& path) : Handle(qtune_history_free, qtune_history_open, path.c_str()) {}
};

class Answer : public detail::Handle<const qtune_answer> {
 public:
  const qtune_answer* operator->() const { return get(); }

 private:
  using Handle::Handle;
  friend Answer lookup(const History& history, const Device& device, const std::string& key, uint32_t flags);
};

inline Answer lookup(const History& history, const Device& device, const std::string& key, uint32_t flags = 0) {
  return {qtune_answer_free, qtune_lookup, history.get(), device.get(), key.c_str(), flags};
}

class Plan : public detail::Handle<qtune_plan> {
 public:
  Plan(const Device& device, const std::string& key, const std::string& schedule)
      : Handle(qtune_plan_free, qtune_plan_create, device.get(), key.c_str(), schedule.c_str()) {}

  const qtune_plan_info& info() const { return *qtune_plan_describe(get()); }

  const qtune_binary& compile() const {
    const qtune_binary* binary = nullptr;
    check(qtune_plan_compile(get(), &binary));
    return *binary;
  }

  std::size_t workspace_bytes(const qtune_operands& operands) const {
    std::size_t bytes = 0;
    check(qtune_plan_workspace(get(), &operands, &bytes));
    return bytes;
  }

  std::vector<qtune_launch> launches(qtune_phase phase, const qtune_operands& operands) const {
    std::vector<qtune_launch> all(info().launch_count[phase], blank<qtune_launch>());
    for (std::size_t i = 0; i < all.size(); ++i) check(qtune_plan_launch(get(), phase, i, &operands, &all[i]));
    return all;
  }
};

class Kernel : public detail::Handle<qtune_kernel> {
 public:
  explicit Kernel(const Plan& plan, const qtune_binary* binary = nullptr)
      : Handle(qtune_kernel_free, qtune_kernel_load, plan.get(), binary) {}

  void pack(const qtune_operands& operands, const qtune_executor* executor = nullptr) const {
    check(qtune_kernel_launch(get(), QTUNE_PACK, &operands, executor));
  }

  void run(const qtune_operands& operands, const qtune_executor* executor = nullptr) const {
    check(qtune_kernel_launch(get(), QTUNE_RUN, &operands, executor));
  }
};

class Model : public detail::Handle<qtune_model> {
 public:
  explicit Model(const std::string& folder) : Handle(qtune_model_free, qtune_model_load, folder.c_str()) {}

  const qtune_model_info& info() const { return *qtune_model_describe(get()); }

  const qtune_signature& find(const std::string& sizes = "") const {
    const qtune_signature* signature = nullptr;
    check(qtune_model_find(get(), sizes.c_str(), &signature));
    return *signature;
  }

  /// By each input's shape.
  const qtune_signature& match(const std::vector<std::vector<int64_t>>& shapes) const {
    std::vector<qtune_tensor> inputs;
    inputs.reserve(shapes.size());
    for (const auto& shape : shapes) inputs.push_back({nullptr, nullptr, shape.size(), shape.data(), 0});
    const qtune_signature* signature = nullptr;
    check(qtune_model_match(get(), inputs.data(), inputs.size(), &signature));
    return *signature;
  }
};

class Session : public detail::Handle<qtune_session> {
 public:
  explicit Session(const Model& model, int32_t threads = 0)
      : Handle(qtune_session_free, qtune_session_create, model.get(), threads) {}

  void run(const qtune_signature& signature, const void* const* inputs, void* const* outputs,
           const qtune_executor* executor = nullptr) {
    check(qtune_session_run(get(), &signature, inputs, outputs, executor));
  }

  void run_host(const qtune_signature& signature, const void* const* inputs, void* const* outputs,
                const qtune_executor* executor = nullptr) {
    check(qtune_session_run_host(get(), &signature, inputs, outputs, executor));
  }

  void check_status(const qtune_executor* executor = nullptr) { check(qtune_session_status(get(), executor)); }
};

}  // namespace qtune::api
