// The definition of a map's results: each value in turn, at each point in turn. analysis.h has the terms.
#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <set>

#include "tasks/formula/evaluate.h"
#include "tasks/formula/reals.h"
#include "tasks/formula/vocabulary.h"
#include "tasks/operators/map/parts.h"

namespace qtune::maps {
namespace {

using formula::Op;
using formula::real_of;
using formula::Value;
using formula::ValueId;
using formula::whole_of;
using formula::Word;
using formula::word_of;

template <class Number>
Number combine(Op reduction, Number a, Number b) {
  if (reduction == Op::sum) return math::add(a, b);
  return reduction == Op::least ? math::min(a, b) : math::max(a, b);
}

float sum_in_order(std::span<const Word> row) {
  float total = 0;
  for (std::size_t first = 0; first < row.size(); first += kSumSegment) {
    std::array<float, kPartialSums> partial{};
    for (std::size_t j = first; j < std::min(row.size(), first + kSumSegment); ++j) {
      partial[j % kPartialSums] += real_of(row[j]);
    }
    for (int half = kPartialSums / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) partial[i] += partial[i + half];
    }
    total += partial[0];
  }
  return total;
}

Word reduce(const Value& reduction, std::span<const Word> row) {
  const bool is_real = reduction.type == Type::f32;
  if (is_real && reduction.op == Op::sum) return word_of(sum_in_order(row));
  Word result = row.front();
  for (const Word word : row.subspan(1)) {
    result = is_real ? word_of(combine(reduction.op, real_of(result), real_of(word)))
                     : word_of(combine(reduction.op, whole_of(result), whole_of(word)));
  }
  return result;
}

/// The element of that type, in the low bytes.
std::int64_t stored_form(Type element, Type value, Word word) {
  if (value == Type::s32) return whole_of(word);
  if (element == Type::f32) return word;
  if (element == Type::f16) return to_half(real_of(word));
  const float above = std::fmax(real_of(word), static_cast<float>(lowest_of(element)));  // NaN gives the lowest
  return std::lrint(std::fmin(above, static_cast<float>(highest_of(element))));
}

class Interpreter {
 public:
  /// Is given the position of a store, an address and the element.
  using Sink = std::function<void(std::size_t, std::int64_t, std::int64_t)>;

  Interpreter(const MapAnalysis& map, const Operands& operands)
      : map_(map), formula_(map.formula()), words_(formula_.values.size()), rows_(formula_.values.size()) {
    for (int i = 0; i < formula_.scalars; ++i) {
      scalars_.push_back(operands.scalar<Word>(std::string(formula::scalar_name(i))));
    }
    for (int i = 0; i < std::ssize(formula_.tensors); ++i) {
      tensors_.push_back(operands.bytes(std::string(formula::tensor_name(i))).data());
    }
    stages_.resize(map.last_stage() + 1);
    for (ValueId id = 0; id < std::ssize(formula_.values); ++id) add_to_stages(id);
  }

  /// `shape` is the map's, or a corner of it. Says whether the fault was raised.
  bool run(const std::vector<std::int64_t>& shape, const Sink& sink) {
    bool has_fault = false;
    indices_.assign(shape.size(), 0);
    do {
      for (const Stage& stage : stages_) {
        for (const ValueId id : stage.of_row) compute(id);
        for (indices_.back() = 0; indices_.back() < shape.back(); ++indices_.back()) {
          for (const ValueId id : stage.of_point) compute(id);
          for (const ValueId id : stage.reductions) rows_[id].push_back(words_[formula_.values[id].arguments[0]]);
          if (&stage == &stages_.back()) has_fault |= finish_point(sink);
        }
      }
    } while (next_row(shape));
    return has_fault;
  }

 private:
  /// A pass over a row, and the values that it begins with.
  struct Stage {
    std::vector<ValueId> of_row;
    std::vector<ValueId> of_point;
    std::vector<ValueId> reductions;  // whose arguments the pass collects
  };

  void add_to_stages(ValueId id) {
    const int first = map_.stage_of(id);
    if (formula::is_reduction(formula_.values[id].op)) stages_[first - 1].reductions.push_back(id);
    if (!map_.varies_in_row(id)) return stages_[first].of_row.push_back(id);
    for (Stage& stage : std::span(stages_).subspan(first)) stage.of_point.push_back(id);
  }

  bool next_row(const std::vector<std::int64_t>& shape) {
    indices_.back() = 0;
    for (int loop = map_.last_loop() - 1; loop >= 0; --loop) {
      if (++indices_[loop] < shape[loop]) return true;
      indices_[loop] = 0;
    }
    return false;
  }

  std::int64_t at(const formula::Address& address) const {
    std::int64_t sum = address.offset;
    for (const auto& [id, stride] : address.terms) sum += stride * whole_of(words_[id]);
    return sum;
  }

  void compute(ValueId id) {
    const Value& value = formula_.values[id];
    if (value.op == Op::load) {
      words_[id] = formula::load_word(formula_.tensors[value.position], tensors_[value.position], at(value.address));
    } else if (value.op == Op::index) {
      words_[id] = static_cast<Word>(indices_[value.position]);
    } else if (value.op == Op::scalar) {
      words_[id] = scalars_[value.position];
    } else if (formula::is_reduction(value.op)) {
      words_[id] = reduce(value, rows_[id]);
      rows_[id].clear();
    } else {
      words_[id] = formula::evaluate(formula_, value, words_.data());
    }
  }

  bool finish_point(const Sink& sink) const {
    for (std::size_t i = 0; i < formula_.stores.size(); ++i) {
      const auto& [id, type, address] = formula_.stores[i];
      sink(i, at(address), stored_form(type, formula_.values[id].type, words_[id]));
    }
    return formula_.fault && words_[*formula_.fault] != 0;
  }

  const MapAnalysis& map_;
  const formula::Formula& formula_;
  std::vector<Word> scalars_;
  std::vector<const std::uint8_t*> tensors_;
  std::vector<Stage> stages_;
  std::vector<std::int64_t> indices_;
  std::vector<Word> words_;              // of each value, at the current point
  std::vector<std::vector<Word>> rows_;  // of each reduction's argument
};

}  // namespace

Bytes reference(const MapAnalysis& map, const Operands& operands) {
  const std::vector<formula::Store>& stores = map.formula().stores;
  std::vector<std::int64_t> starts{0};
  for (std::size_t i = 0; i < stores.size(); ++i) {
    starts.push_back(starts.back() + map.store_lengths()[i] * bytes_of(stores[i].type));
  }
  Bytes outputs(starts.back() + (map.formula().fault ? bytes_of(Type::s32) : 0));
  const auto store = [&](std::size_t position, std::int64_t address, std::int64_t element) {
    const int size = bytes_of(stores[position].type);
    std::memcpy(&outputs[starts[position] + address * size], &element, size);
  };
  if (Interpreter(map, operands).run(map.shape(), store)) outputs[starts.back()] = 1;
  return outputs;
}

std::size_t variety_of(const MapAnalysis& map, const Operands& operands) {
  std::vector<std::int64_t> corner = map.shape();
  std::int64_t room = 256;
  for (int loop = map.last_loop(); loop >= 0; --loop) {
    corner[loop] = std::min(corner[loop], room);
    room /= corner[loop];
  }
  std::set<std::pair<std::size_t, std::int64_t>> results;
  Interpreter(map, operands).run(corner, [&](std::size_t position, std::int64_t /*address*/, std::int64_t element) {
    // As halves, so that huge and tiny reals count as the same.
    const bool is_real = map.formula().stores[position].type == Type::f32;
    results.emplace(position, is_real ? to_half(real_of(static_cast<Word>(element))) : element);
  });
  return results.size();
}

}  // namespace qtune::maps
