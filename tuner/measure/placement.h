// Tensors with gaps in them, as a caller's may have.
#pragma once

#include <cstddef>
#include <optional>

#include "deploy/launcher/kernels.h"
#include "tasks/operand.h"
#include "tasks/operands.h"

namespace qtune {

inline constexpr std::uint8_t kPoison = 0xa5;

/// In elements. An offset or a gap breaks the alignment that a kernel was tuned with.
struct Placement {
  int offset = 0;            // before the first run
  int gap = 0;               // between runs
  bool interleaved = false;  // [batch][rows][heads], as attention's heads lie in a projection's output
};

class PlacedTensor {
 public:
  PlacedTensor(const Runs& runs, Type type, Placement placement);

  /// 0 along an axis of one, which broadcasts it.
  const kernels_strides& strides() const { return strides_; }
  std::size_t offset_bytes() const { return offset_bytes_; }
  std::size_t bytes() const { return start_of(count() - 1) + run_bytes(); }

  /// With poison in the gaps.
  Bytes spread(const std::uint8_t* elements) const;

  /// The reverse, or nothing if a gap has been written.
  std::optional<Bytes> gather(Bytes placed) const;

 private:
  std::int64_t count() const { return runs_.batch * runs_.heads * runs_.rows; }
  std::size_t run_bytes() const { return runs_.length * element_bytes_; }
  std::size_t start_of(std::int64_t run) const;

  Runs runs_;
  std::size_t element_bytes_;
  std::size_t offset_bytes_;
  kernels_strides strides_;
};

bool is_poison(const Bytes& bytes);

}  // namespace qtune
