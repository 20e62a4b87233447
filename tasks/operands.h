// The values that a workload computes on, by their operands' names.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace qtune {

/// A tensor's elements without gaps, in the host's byte order.
using Bytes = std::vector<std::uint8_t>;

/// Asking for an operand that has not been set throws std::out_of_range.
class Operands {
 public:
  const Bytes& bytes(const std::string& name) const { return values_.at(name); }

  template <class Element>
  std::span<const Element> elements(const std::string& name) const {
    return {reinterpret_cast<const Element*>(bytes(name).data()), bytes(name).size() / sizeof(Element)};
  }

  template <class Element>
  Element scalar(const std::string& name) const {
    return elements<Element>(name).front();
  }

  void set(const std::string& name, Bytes elements) { values_[name] = std::move(elements); }

  template <class Element>
  void set(const std::string& name, const std::vector<Element>& elements) {
    const auto* const first = reinterpret_cast<const std::uint8_t*>(elements.data());
    set(name, Bytes(first, first + elements.size() * sizeof(Element)));
  }

  void set_scalar(const std::string& name, auto value) { set(name, std::vector{value}); }

  bool operator==(const Operands&) const = default;

 private:
  std::map<std::string, Bytes> values_;
};

/// Which values a check runs on.
enum class Pattern {
  random,     // the whole range of each type, with scales that spread the outputs over theirs
  lowest,     // every operand at its lowest, and zero points at their highest
  highest,    // the reverse
  opposite,   // activations at their highest and weights at their lowest: what saturates a 16-bit sum
  ties,       // about half of the outputs fall midway between two integers
  nonfinite,  // some channels' scales are infinite, not a number, or tiny
};

}  // namespace qtune
