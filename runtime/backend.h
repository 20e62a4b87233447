// A device that is present: its memory, its launches and its clock. All work is done in the order of the calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "runtime/compiler.h"
#include "runtime/conditions.h"
#include "runtime/device.h"
#include "runtime/plan.h"

namespace qtune {

/// The device refused or failed a piece of work. On CUDA the process may be unable to use it again.
/// A lack of memory, the host's or the device's, is std::bad_alloc instead.
class LaunchError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Device memory, aligned to 64 bytes or more. It must not outlive its backend, nor must a Module or a Stopwatch.
using Memory = std::shared_ptr<std::uint8_t>;

/// A plan's program, loaded.
class Module {
 public:
  virtual ~Module() = default;

  /// Takes a launch of the plan that was loaded, and the bytes of its kernel's argument. Neither allocates nor waits
  /// for a GPU.
  virtual void launch(const Launch& launch, const Grid& grid, const void* arguments) = 0;
};

/// Does a piece of work again, and gives the device's time for it in microseconds.
using Stopwatch = std::function<double()>;

/// What tells one machine from another of the same Device.
struct Hardware {
  std::string uuid;
  std::string driver;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const Device& device() const = 0;
  virtual Hardware hardware() const = 0;
  virtual Conditions conditions() = 0;

  /// The L2 cache that a kernel can fill.
  virtual std::size_t cache_bytes() const = 0;

  virtual Memory allocate(std::size_t bytes) = 0;
  virtual void upload(std::uint8_t* to, std::span<const std::uint8_t> from) = 0;
  virtual void download(std::span<std::uint8_t> to, const std::uint8_t* from) = 0;
  virtual void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t bytes) = 0;
  virtual void fill(std::uint8_t* to, std::uint8_t value, std::size_t bytes) = 0;
  virtual void synchronize() = 0;

  virtual std::unique_ptr<Module> load(const Plan& plan, const Binary& binary) = 0;

  /// `prepare` runs before each timing and is not counted. `work` may only launch.
  virtual Stopwatch stopwatch(std::function<void()> prepare, std::function<void()> work) = 0;
};

}  // namespace qtune
