// An inference taken one call at a time, in the very arena that a whole run uses.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "deploy/whole/executable.h"
#include "runtime/backend.h"
#include "tasks/recipe.h"

namespace qtune::whole {

class Inspector {
 public:
  /// `inputs` are in the host's memory. A GPU's model must be in the primary context of the first card.
  Inspector(const Executable& executable, const Signature& signature, const void* const* inputs, int threads);

  /// By buffer: for each inner or output one, its bytes just after the last call that writes it. `recipe` is the one
  /// that the signature was linked from.
  std::vector<std::string> read_buffers(const Recipe& recipe);

  /// Each call's median time in microseconds, over that many inferences.
  std::vector<double> time_calls(int inferences);

 private:
  void run_call(std::size_t call);

  std::unique_ptr<Backend> backend_;
  kernels_executor executor_{};
  ModelSession session_;
  const Signature& signature_;
  std::size_t call_count_;
  std::vector<Memory> memory_;
  std::vector<void*> ports_;  // the inputs, and then the outputs
};

/// Of values that are not empty.
double median_of(std::vector<double> values);

}  // namespace qtune::whole
