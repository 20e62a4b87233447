#include "tuner/measure/placement.h"

#include <algorithm>
#include <cstring>

namespace qtune {
namespace {

kernels_strides strides_of(const Runs& runs, Placement placement) {
  const std::int64_t step = runs.length + placement.gap;
  return {.batch = runs.batch == 1 ? 0 : runs.heads * runs.rows * step,
          .head = runs.heads == 1 ? 0 : (placement.interleaved ? 1 : runs.rows) * step,
          .row = (placement.interleaved ? runs.heads : 1) * step};
}

}  // namespace

PlacedTensor::PlacedTensor(const Runs& runs, Type type, Placement placement)
    : runs_(runs),
      element_bytes_(bytes_of(type)),
      offset_bytes_(placement.offset * element_bytes_),
      strides_(strides_of(runs, placement)) {}

std::size_t PlacedTensor::start_of(std::int64_t run) const {
  const std::int64_t matrix = run / runs_.rows;
  const std::int64_t element =
      matrix / runs_.heads * strides_.batch + matrix % runs_.heads * strides_.head + run % runs_.rows * strides_.row;
  return offset_bytes_ + element * element_bytes_;
}

Bytes PlacedTensor::spread(const std::uint8_t* elements) const {
  Bytes placed(bytes(), kPoison);
  for (std::int64_t run = 0; run < count(); ++run) {
    std::memcpy(&placed[start_of(run)], elements + run * run_bytes(), run_bytes());
  }
  return placed;
}

std::optional<Bytes> PlacedTensor::gather(Bytes placed) const {
  Bytes elements(count() * run_bytes());
  for (std::int64_t run = 0; run < count(); ++run) {
    std::memcpy(&elements[run * run_bytes()], &placed[start_of(run)], run_bytes());
    std::memset(&placed[start_of(run)], kPoison, run_bytes());
  }
  return is_poison(placed) ? std::optional(std::move(elements)) : std::nullopt;
}

/// Each byte is held against the next, so that memcmp does the work.
bool is_poison(const Bytes& bytes) {
  return bytes.empty() || (bytes.front() == kPoison && std::equal(bytes.begin() + 1, bytes.end(), bytes.begin()));
}

}  // namespace qtune
