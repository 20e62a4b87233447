// dense: rows of activations by one matrix of weights.
#include <algorithm>

#include "tasks/operators/shapes.h"

namespace qtune::products {
namespace {

// 1, primes, powers of two and their neighbours; and multiples of 4, 8, 16 and a tile, which take the fast paths.
constexpr std::array kRows{1, 2, 7, 15, 16, 17, 31, 33, 64, 67, 127, 129, 257};
constexpr std::array kColumns{1, 3, 8, 15, 17, 32, 61, 63, 64, 65, 100, 128, 129, 255, 256, 272, 512};
constexpr std::array kDepths{1, 5, 16, 24, 31, 33, 36, 64, 127, 129, 208, 256, 257, 509, 768, 1040};
constexpr std::array kFewRows{1, 3, 9, 18};
constexpr std::int64_t kManyRows = 8192;

void visit_fields(Dense& dense, const FieldVisitor& field) {
  field.size("m", dense.m);
  field.numbers("n", {&dense.n});
  field.numbers("k", {&dense.k});
}

void validate(const Dense& dense, const Product& product) {
  const auto [m, n, k] = dense;
  require(m >= 1 && n >= 1 && k >= 1, "m, n and k must be 1 or more");
  require(product.layout == Layout::rows, "a matmul's layout is rows; the others are for convolutions");
  require_size("the activation", {m, k});
  require_size("the weight", {k, n});
  require_size("the output", {m, n});
}

Gemms gemms(const Dense& dense) { return {1, dense}; }

DimensionsOf<Expr> dimensions(const Dense& dense, const Product& /*product*/, SizeOf size) {
  const Expr m = size("m", dense.m);
  return {.a = {.rows = m, .length = dense.k},
          .w = {.length = dense.k * dense.n},
          .out = {.rows = m, .length = dense.n},
          .channels = dense.n};
}

Sums sums(const Dense& dense, const Product& product, const Centered& a, const Centered& w) {
  const BatchMatmul one{.m = dense.m, .n = dense.n, .k = dense.k};
  return definition_of(one).sums(one, product, a, w);
}

void make_awkward(Dense& dense, Random& random, bool /*hardest*/) {
  dense = {random.one_in(4) ? kManyRows : random.among(kRows), random.among(kColumns), random.among(kDepths)};
}

void resize(Dense& dense, Random& random, Resizing resizing) {
  if (resizing == Resizing::affordable) dense.m = std::min<std::int64_t>(dense.m, kRows.back());
  if (resizing == Resizing::any) dense.m = random.among(kRows);
  if (resizing == Resizing::small) dense.m = random.among(kFewRows);
}

}  // namespace

Definition<Dense> definition_of(const Dense& /*shape*/) {
  return {visit_fields, validate, gemms, dimensions, sums, make_awkward, resize};
}

}  // namespace qtune::products
