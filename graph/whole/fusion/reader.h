// A map, seen from the product whose output it reads.
#pragma once

#include <optional>
#include <string>

#include "graph/whole/agenda.h"

namespace qtune::whole {

/// The axes of a call's output.
enum OutputAxis { batch_axis, head_axis, row_axis, pixel_axis, channel_axis };

class OutputReader {
 public:
  /// None unless the map's value `load` is its only read of the source's output, and visits each element once.
  static std::optional<OutputReader> of(const Job& map, ValueId load, const Job& source);

  const Extents& extents() const { return extents_; }

  /// The strides along the output's axes with which the map walks that address. None if no strides describe it.
  std::optional<Extents> strides_at(const Address& address) const;

  /// Where a kernel finds the tensor at that address, if its pixels and channels lie as the output's do.
  std::optional<Binding> binding_at(Binding tensor, const Address& address) const;

  /// Whether the map's last loop runs along the channels.
  bool ends_with_channels() const { return map_->loops.back() == extents_[channel_axis] && own_strides_.back() == 1; }

 private:
  const Job* map_ = nullptr;
  Extents own_strides_;  // of the map's loops, in the source's output
  Extents extents_;
  Extents order_;  // of the axes in that output, the outermost first
};

/// Whether any value is computed from a loop's index, other than by reading at it.
bool uses_indices(const formula::Formula& formula);

/// Writes into `draft` the real that a reader gets from the product's output: `given`, clamped and rounded as it would
/// have been stored. The product is left with an f32 output and no clamp.
ValueId undo_conversion(Job& product, Draft& draft);

struct Quantization {
  ValueId real;
  float scale = 1;
  std::int32_t zero = 0;
};

/// Takes the scale and the zero point off a value that is stored in 8 bits, as far as they are single constants.
Quantization quantization_of(const Draft& draft, ValueId stored, Type type);

/// A rule for a DraftCopier. A kernel's inner loop multiplies by a constant's reciprocal, and does not divide.
std::optional<ValueId> without_division(const Draft& from, ValueId id, Draft& to, DraftCopier& copy, Agenda& agenda,
                                        std::int64_t channels);

/// The values of a product's operand if they are constant, and otherwise none. `usual` stands for one that it lacks.
std::vector<float> constant_operand(const Job& product, const std::string& name, const Agenda& agenda, float usual);

}  // namespace qtune::whole
