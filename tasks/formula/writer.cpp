// A formula as text. parser.cpp has the grammar.
#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/format.h"
#include "tasks/formula/vocabulary.h"

namespace qtune::formula {
namespace {

/// A value that is nested this deeply gets a name, as does one that is used twice.
constexpr int kMostNesting = 16;

/// The shortest text that reads back as the same number.
std::string literal_text(const Value& literal) {
  if (literal.type == Type::s32) return std::to_string(static_cast<std::int32_t>(literal.number));
  std::array<char, 32> buffer{};
  const std::string digits(buffer.data(),
                           std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(literal.number)).ptr);
  return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
}

class Writer {
 public:
  explicit Writer(Formula formula) : formula_(std::move(formula)), uses_(formula_.values.size()) {
    for (const Value& value : formula_.values) {
      for (const ValueId input : inputs_of(value)) ++uses_[input];
    }
    for (const Store& store : formula_.stores) ++uses_[store.value];
    if (formula_.fault) ++uses_[*formula_.fault];
  }

  std::string write() {
    for (const Value& value : formula_.values) add(value);
    for (int i = 0; i < std::ssize(formula_.stores); ++i) {
      const Store& store = formula_.stores[i];
      statements_ += text::format("{}.{}[{}]<-{}|", store_name(i), name_of(store.type), address_text(store.address),
                                  texts_[store.value]);
    }
    if (formula_.fault) statements_ += text::format("fault<-{}|", texts_[*formula_.fault]);
    if (formula_.stores.empty()) return statements_ + texts_.back();
    statements_.pop_back();
    return statements_;
  }

 private:
  void add(const Value& value) {
    int nesting = 0;
    for (const ValueId input : inputs_of(value)) nesting = std::max(nesting, nestings_[input] + 1);
    std::string written = value_text(value);
    const bool is_word = value.arguments.empty() && !reads_tensor(value.op);
    if ((uses_[texts_.size()] > 1 && !is_word) || nesting == kMostNesting) {
      const std::string name = text::format("v{}", names_++);
      statements_ += text::format("{}<-{}|", name, written);
      written = name;
      nesting = 0;
    }
    texts_.push_back(written);
    nestings_.push_back(nesting);
  }

  std::string value_text(const Value& value) const {
    switch (value.op) {
      case Op::literal: return literal_text(value);
      case Op::scalar: return std::string(scalar_name(value.position));
      case Op::index: return text::format("i{}", value.position);
      case Op::given: return "x";
      case Op::load: return read_text(value, address_text(value.address));
      case Op::element: return read_text(value, "element");
      case Op::channel: return read_text(value, "channel");
      default: break;
    }
    std::string call = std::string(function_of(value.op)->name) + "(";
    for (const ValueId argument : value.arguments) call.append(texts_[argument]).append(";");
    call.back() = ')';
    return call;
  }

  std::string read_text(const Value& value, std::string_view where) const {
    return text::format("{}.{}[{}]", tensor_name(value.position), name_of(formula_.tensors[value.position]), where);
  }

  std::string address_text(const Address& address) const {
    std::string sum;
    for (const auto& [value, stride] : address.terms) {
      sum += stride < 0 ? "-" : "+";
      if (std::abs(stride) != 1) sum += text::format("{}*", std::abs(stride));
      sum += texts_[value];
    }
    if (address.offset != 0 || sum.empty()) sum += text::format("{:+}", address.offset);
    return sum.starts_with('+') ? sum.substr(1) : sum;
  }

  Formula formula_;
  std::vector<int> uses_;           // of each value
  std::vector<std::string> texts_;  // by which each is referred to
  std::vector<int> nestings_;       // of those texts
  std::string statements_;
  int names_ = 0;
};

}  // namespace

std::string text_of(const Formula& formula) { return Writer(canonical(formula)).write(); }

}  // namespace qtune::formula
