#pragma once

#include <utility>

#include "runtime/backend.h"

namespace qtune::test {

/// Passes every call on to another backend. A test overrides those that it wants to see.
class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(Backend& real) : real_(real) {}

  const Device& device() const override { return real_.device(); }
  Hardware hardware() const override { return real_.hardware(); }
  std::size_t cache_bytes() const override { return real_.cache_bytes(); }
  Conditions conditions() override { return real_.conditions(); }
  Memory allocate(std::size_t bytes) override { return real_.allocate(bytes); }
  void upload(std::uint8_t* to, std::span<const std::uint8_t> from) override { real_.upload(to, from); }
  void download(std::span<std::uint8_t> to, const std::uint8_t* from) override { real_.download(to, from); }
  void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t bytes) override { real_.copy(to, from, bytes); }
  void fill(std::uint8_t* to, std::uint8_t value, std::size_t bytes) override { real_.fill(to, value, bytes); }
  void synchronize() override { real_.synchronize(); }
  std::unique_ptr<Module> load(const Plan& plan, const Binary& binary) override { return real_.load(plan, binary); }
  Stopwatch stopwatch(std::function<void()> prepare, std::function<void()> work) override {
    return real_.stopwatch(std::move(prepare), std::move(work));
  }

 private:
  Backend& real_;
};

}  // namespace qtune::test
