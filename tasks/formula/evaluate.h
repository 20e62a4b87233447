// What the references of maps and of formulas of elements share: one value at a time, on the host.
#pragma once

#include <bit>
#include <cstdint>

#include "tasks/formula/formula.h"

namespace qtune::formula {

/// The bits of an f32 or an s32.
using Word = std::uint32_t;

inline Word word_of(float real) { return std::bit_cast<Word>(real); }
inline Word word_of(std::int32_t whole) { return std::bit_cast<Word>(whole); }
inline float real_of(Word word) { return std::bit_cast<float>(word); }
inline std::int32_t whole_of(Word word) { return std::bit_cast<std::int32_t>(word); }

/// Of a literal, or of arithmetic on the `words` of the formula's earlier values.
Word evaluate(const Formula& formula, const Value& value, const Word* words);

Word load_word(Type type, const std::uint8_t* elements, std::int64_t index);

}  // namespace qtune::formula
