#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/backend.h"
#include "tuner/measure/placement.h"
#include "tuner/measure/problem.h"

namespace qtune {

/// The `prepare` of a stopwatch whose work reads `weight_bytes` of weights. It writes a filler that with them totals
/// twice the cache, since in a model each layer's weights are cold.
std::function<void()> cache_evictor(Backend& backend, std::int64_t weight_bytes);

/// One kernel, loaded, with memory for one workload. All that it writes lies between guard bands, and starts out
/// poisoned. The workload may have other run-time sizes than the one that the plan was made for.
class Rig {
 public:
  Rig(Backend& backend, Plan plan, const Binary& binary, const Workload& workload, Placement placement = {});

  /// Uploads the operands, poisons the output, disturbs the workspace and packs the weights. The problem must outlive
  /// the calls to `verify`.
  void load(const Problem& problem);

  /// Makes every output wrong again, so that a kernel has to write each.
  void poison_output();

  /// One inference, which may still be running on return.
  void run();

  /// What is wrong with the output or the guard bands, if anything is.
  std::optional<std::string> verify();

  /// Load, run, verify.
  std::optional<std::string> check(const Problem& problem);

  /// The time of one inference, from `inferences` in a row. They take turns with copies of the loaded weights, which
  /// are cold. It must not outlive the rig.
  Stopwatch stopwatch(int inferences);

 private:
  struct Guarded {
    const char* name;
    Memory memory;
    std::size_t bytes;

    std::uint8_t* data() const;
  };

  Guarded allocate_guarded(const char* name, std::size_t bytes);
  const std::uint8_t* upload(const std::uint8_t* data, const PlacedTensor& tensor);
  template <class Element>
  const Element* upload(const std::vector<Element>& elements);
  void disturb_workspace();
  std::optional<std::string> check_guards(const Guarded& buffer);

  Backend& backend_;
  Plan plan_;
  std::unique_ptr<Module> module_;
  Placement placement_;
  Arguments arguments_{};
  PlacedTensor out_tensor_;
  Guarded out_;
  Guarded packed_;
  Guarded workspace_;
  std::vector<Memory> inputs_;
  const Problem* problem_ = nullptr;
};

}  // namespace qtune
