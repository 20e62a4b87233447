#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deploy/launcher/members.h"
#include "runtime/backend.h"
#include "tuner/measure/placement.h"
#include "tuner/measure/problem.h"

namespace qtune {

/// The `prepare` of a stopwatch whose work reads `weight_bytes` of weights. It writes a filler that with them totals
/// twice the cache, since in a model each layer's weights are cold.
std::function<void()> cache_evictor(Backend& backend, std::int64_t weight_bytes);

/// A loaded kernel, as a caller sees it.
struct Callable {
  std::size_t packed_bytes = 0;
  std::size_t workspace_bytes = 0;

  /// Checks the operands, and gives a function that only launches the phase on them.
  std::function<std::function<void()>(kernels_phase, const kernels_operands&)> bind;
};

/// One kernel, loaded, with memory for one workload. All that it writes lies between guard bands, and starts out
/// poisoned. The workload may have other run-time sizes than the one that the plan was made for.
class Rig {
 public:
  Rig(Backend& backend, Plan plan, const Binary& binary, const Workload& workload, Placement placement = {});
  Rig(Backend& backend, Callable kernel, const Workload& workload, Placement placement = {});

  /// Uploads the operands, poisons the output, disturbs the workspace and packs the weights. The problem must outlive
  /// the calls to `verify`.
  void load(const Problem& problem);

  /// Makes every output wrong again, so that a kernel has to write each. A flag is cleared.
  void poison_output();

  /// One inference, which may still be running on return.
  void run() { run_(); }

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

  struct Output {
    OutputPart part;
    PlacedTensor tensor;
    Guarded buffer;
  };

  Guarded allocate_guarded(const char* name, std::size_t bytes);
  void upload(const Operand& operand, const Bytes& elements);
  void give(const Operand& operand, const std::uint8_t* address, const PlacedTensor& tensor);
  void disturb_workspace();
  std::optional<std::string> check_guards(const Guarded& buffer);

  Backend& backend_;
  Callable kernel_;
  Placement placement_;
  Sizes sizes_;
  GivenOperands given_;
  std::vector<Output> outputs_;
  Guarded packed_;
  Guarded workspace_;
  std::vector<Memory> inputs_;
  const Problem* problem_ = nullptr;
  std::function<void()> run_;

  // What is timed cold, unless the weights are packed beforehand.
  std::optional<Operand> cold_operand_;
  const std::uint8_t* cold_address_ = nullptr;
};

}  // namespace qtune
