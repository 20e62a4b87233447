// Reads a formula's text. N is a whole number.
//
//   formula    statement { "|" statement }
//   statement  vN "<-" value  |  yN "." type "[" address "]" "<-" value  |  "fault<-" value  |  value, if it is the
//   last value      number  |  x  |  cN  |  iN  |  vN  |  function "(" value { ";" value } ")"
//              |  xN "." type "[" ( address | "element" | "channel" ) "]"
//   address    [ "-" ] term { ( "+" | "-" ) term }
//   term       N  |  [ N "*" ] value
#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "base/parse.h"
#include "tasks/formula/vocabulary.h"

namespace qtune::formula {
namespace {

constexpr std::size_t kMostCharacters = 64 << 10;
constexpr int kMostDepth = 64;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// The 3 of "x3".
std::optional<int> number_after(char letter, std::string_view word) {
  if (word.size() < 2 || word[0] != letter || !is_digit(word[1])) return std::nullopt;
  return text::parse_integer<int>(word.substr(1));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Formula read() {
    do {
      read_statement();
    } while (take("|"));
    if (!rest_.empty()) fail("| or the end");
    return formula_;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw std::invalid_argument(
        text::format("the formula has '{:.16}' at character {}, and needs {} there; see docs/reference/formulas.md",
                     rest_, text_.size() - rest_.size() + 1, expected));
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(token);
  }

  std::string_view next_word() const {
    return rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789"));
  }

  void read_statement() {
    const std::string_view word = next_word();
    if (take("fault<-")) {
      if (formula_.fault) fail("no second fault");
      formula_.fault = read_value();
    } else if (const auto position = number_after('y', word)) {
      if (*position != std::ssize(formula_.stores)) fail(store_name(static_cast<int>(formula_.stores.size())));
      take(word);
      const Type type = read_type();
      const Address address = read_address();
      expect("<-");
      formula_.stores.push_back({read_value(), type, address});
    } else if (number_after('v', word) && rest_.substr(word.size()).starts_with("<-")) {
      if (names_.contains(word)) fail("a new name");
      rest_.remove_prefix(word.size() + 2);
      const ValueId value = read_value();
      names_.emplace(word, value);
      if (rest_.empty() && formula_.stores.empty()) fail("| and a result");
    } else {
      if (!formula_.stores.empty()) fail("a name or a store, and <-");
      const Value result = formula_.values[read_value()];
      formula_.values.push_back(result);  // it may have been named before other values
      if (!rest_.empty()) fail("the end");
    }
  }

  /// The ".f32[" after a tensor's name.
  Type read_type() {
    expect(".");
    const auto* const name = std::ranges::find(kTypeNames, next_word());
    if (name == kTypeNames.end()) fail("s8, u8, s32, s64, f16 or f32");
    take(*name);
    expect("[");
    return static_cast<Type>(name - kTypeNames.begin());
  }

  /// Up to and with the closing bracket.
  Address read_address() {
    Address address;
    std::int64_t sign = take("-") ? -1 : 1;
    for (;; sign = rest_.front() == '-' ? -1 : 1, rest_.remove_prefix(1)) {
      const std::string_view word = next_word();
      const std::optional<int> number = text::parse_integer<int>(word);
      if (number) take(word);
      if (number && !take("*")) {
        address.offset += sign * *number;
      } else {
        address.terms.push_back({read_value(), sign * number.value_or(1)});
      }
      if (take("]")) return address;
      if (!rest_.starts_with('+') && !rest_.starts_with('-')) fail("+, - or ]");
    }
  }

  ValueId read_value() {
    const std::string_view word = next_word();
    if (number_after('v', word)) {
      if (!names_.contains(word)) fail("a name that was given before");
      take(word);
      return names_.at(word);
    }
    if (++depth_ > kMostDepth) fail("a name for so deeply nested a value");
    Value value = read_new_value(word);
    --depth_;
    value.type = checked_type_of(formula_, value);
    formula_.values.push_back(std::move(value));
    return static_cast<ValueId>(formula_.values.size() - 1);
  }

  Value read_new_value(std::string_view word) {
    if (word.empty() || is_digit(word[0]) || word == "inf" || word == "nan") return read_literal();
    const auto function = std::ranges::find(functions(), word, &Function::name);
    const std::optional<int> position = number_after(word[0], word);
    const bool is_operand = word == "x" || (position && std::string_view("xci").find(word[0]) != std::string::npos);
    if (function == functions().end() && !is_operand) fail("a function, an operand or a number");
    take(word);
    if (!is_operand) return read_call(function->op);
    if (!position) return {Op::given};
    if (word[0] == 'x') return read_tensor(*position);
    if (word[0] == 'i') return {.op = Op::index, .position = *position};
    scalar_name(*position);  // throws past the limit
    formula_.scalars = std::max(formula_.scalars, *position + 1);
    return {.op = Op::scalar, .position = *position};
  }

  Value read_literal() {
    float real = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), real);
    if (error != std::errc{}) fail("a value, such as a number in the range of f32");
    const std::string_view digits(rest_.begin(), end);
    const bool is_whole = digits.find_first_not_of("-0123456789") == std::string_view::npos;
    const std::optional<int> whole = text::parse_integer<int>(digits);
    if (is_whole && !whole) fail("an s32, or an f32 with a point");
    take(digits);
    if (is_whole) return {.type = Type::s32, .number = static_cast<double>(*whole)};
    return {.number = real};
  }

  Value read_call(Op op) {
    Value call{op};
    expect("(");
    do {
      call.arguments.push_back(read_value());
    } while (take(";"));
    if (!take(")")) fail("; or )");
    return call;
  }

  Value read_tensor(int position) {
    const std::string_view name = tensor_name(position);
    const Type type = read_type();
    if (types_.emplace(position, type).first->second != type) {
      throw std::invalid_argument(text::format("the formula gives {} two types; give it one", name));
    }
    if (position >= std::ssize(formula_.tensors)) formula_.tensors.resize(position + 1);
    formula_.tensors[position] = type;
    if (take("element]")) return {.op = Op::element, .position = position};
    if (take("channel]")) return {.op = Op::channel, .position = position};
    return {.op = Op::load, .position = position, .address = read_address()};
  }

  std::string_view text_;
  std::string_view rest_;
  Formula formula_;
  std::map<std::string_view, ValueId> names_;
  std::map<int, Type> types_;  // of the tensors that have been met
  int depth_ = 0;
};

}  // namespace

Formula parse(std::string_view text) {
  if (text.size() > kMostCharacters) {
    throw std::invalid_argument(text::format("the formula has more than {} characters; split it", kMostCharacters));
  }
  return canonical(Parser(text).read());
}

}  // namespace qtune::formula
