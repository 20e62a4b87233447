// Small random maps, with every kind of address, type and reduction. They are put together as text.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/format.h"
#include "tasks/formula/draw.h"
#include "tasks/operators/map/parts.h"

namespace qtune::maps {
namespace {

constexpr std::int64_t kMostPoints = 7000;

/// Around a vector's lanes, the partial sums and a sum's segment.
constexpr std::array kRowLengths{1, 2, 3, 4, 7, 16, 20, 33, 64, 100, 128, 131, 264, 768, 1025, 2048, 3300};
constexpr std::array kOuterExtents{2, 3, 5, 16, 19, 40};
constexpr std::array kTypes{Type::f32, Type::f32, Type::f32, Type::s8, Type::u8, Type::f16, Type::s32, Type::s64};

std::vector<std::int64_t> random_shape(Random& random) {
  std::vector<std::int64_t> shape{random.among(kRowLengths)};
  std::int64_t points = shape.back();
  for (int outer = random.integer(0, 3); outer > 0; --outer) {
    const int extent = random.among(kOuterExtents);
    if (points * extent > kMostPoints) continue;
    shape.insert(shape.begin(), extent);
    points *= extent;
  }
  return shape;
}

class Author {
 public:
  explicit Author(Random& random) : random_(random), shape_(random_shape(random)), all_loops_(shape_.size()) {
    std::iota(all_loops_.begin(), all_loops_.end(), 0);
  }

  Map write(bool hardest) {
    std::vector<std::string> inputs{load(dense_address(all_loops_))};
    for (int more = random_.integer(hardest ? 1 : 0, 2); more > 0; --more) inputs.push_back(load(random_address()));
    if (random_.one_in(2)) inputs.emplace_back("c0");
    std::string value = named(formula::random_expression(random_, inputs));
    for (int passes = hardest ? 2 : random_.integer(-1, 2); passes > 0; --passes) {
      const std::string reduced = named(reduction_of(value));
      if (random_.one_in(3)) store(reduced, {all_loops_.begin(), all_loops_.end() - 1});
      value = named(text::format("sub({};{})", formula::random_expression(random_, {value}), reduced));
    }
    store(value, all_loops_);
    if (hardest || random_.one_in(3)) store(inputs.back(), all_loops_);
    if (random_.one_in(5)) store(inputs.back() == "c0" ? "c0" : "1.5", {});
    if (hardest || random_.one_in(4)) text_ += text::format("fault<-less(2.0;{})|", inputs.front());
    text_.pop_back();
    return {shape_, formula::parse(text_)};
  }

 private:
  std::string named(const std::string& value) {
    text_ += text::format("v{}<-{}|", names_, value);
    return text::format("v{}", names_++);
  }

  /// Of a tensor that has those loops as its axes. Now and then they are in another order, or one is reversed.
  std::string dense_address(std::vector<int> loops) {
    if (loops.size() > 1 && random_.one_in(4)) std::swap(loops.back(), loops[random_.below(std::ssize(loops) - 1)]);
    std::string address = "0";
    for (std::int64_t stride = 1; !loops.empty(); loops.pop_back()) {
      const int loop = loops.back();
      address += random_.one_in(12) ? text::format("+{}-{}*i{}", stride * (shape_[loop] - 1), stride, loop)
                                    : text::format("+{}*i{}", stride, loop);
      stride *= shape_[loop];
    }
    return address;
  }

  std::string random_address() {
    const int last = all_loops_.back();
    const int any = random_.integer(0, last);
    std::vector<int> others = all_loops_;
    others.erase(others.begin() + any);
    switch (random_.below(6)) {
      case 0: return dense_address(others);
      case 1: return text::format("{}*i{}+{}", random_.integer(1, 3), any, random_.integer(0, 2));
      case 2: {  // a row of a table, or an element of one
        const char* const type = random_.one_in(2) ? "s64" : "u8";
        return text::format("{}*min(max(x{}.{}[i{}];0);5)+i{}", shape_.back(), tensors_++, type, any, last);
      }
      case 3:
        return text::format("min(max(add(i{};-{});0);{})", last, shape_.back() / 3, shape_.back() / 2);  // padding
      case 4: return text::format("3*div(i{};2)+rem(i{};3)", last, any);
      default: return dense_address(all_loops_);
    }
  }

  /// As an f32 of about the size 1.
  std::string load(const std::string& address) {
    const Type type = random_.among(kTypes);
    const std::string element = text::format("x{}.{}[{}]", tensors_++, name_of(type), address);
    return named(type == Type::f32 || type == Type::f16 ? element : text::format("mul(real({});0.01)", element));
  }

  std::string reduction_of(const std::string& value) {
    const char* const op = random_.among(std::array{"sum", "sum", "least", "greatest"});
    if (random_.one_in(5)) return text::format("real(rem({}(truncate(mul({};99.0)));17))", op, value);
    return text::format("div({}({});{}.0)", op, value, op == std::string_view("sum") ? shape_.back() : 2);
  }

  void store(const std::string& real, const std::vector<int>& loops) {
    const Type type = stores_ == 0 && random_.one_in(2) ? Type::f32 : random_.among(kTypes);
    std::string value = real;
    if (is_8bit(type)) value = text::format("mul({};32.0)", real);
    if (type == Type::s32 || type == Type::s64 || (is_8bit(type) && random_.one_in(3))) {
      value = text::format("truncate(mul({};1e5))", real);
    }
    text_ += text::format("y{}.{}[{}]<-{}|", stores_++, name_of(type), dense_address(loops), value);
  }

  Random& random_;
  std::vector<std::int64_t> shape_;
  std::vector<int> all_loops_;
  std::string text_;
  int names_ = 0;
  int tensors_ = 0;
  int stores_ = 0;
};

}  // namespace

Map awkward(Random& random, const Awkwardness& awkwardness) { return Author(random).write(awkwardness.hardest); }

}  // namespace qtune::maps
