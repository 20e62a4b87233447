// batch_matmul: a matrix product for each of [batch][heads], both of whose operands are activations.
#include "tasks/operators/shapes.h"

namespace qtune::products {
namespace {

constexpr std::array<std::string_view, 2> kActivationLayouts{"mk", "km"};
constexpr std::array<std::string_view, 4> kBroadcasts{"none", "batch", "heads", "both"};
constexpr std::int64_t kMostColumns = 1 << 30;  // kernels round n and k up to tiles in 32 bits

void visit_fields(BatchMatmul& matmul, const FieldVisitor& field) {
  field.size("batch", matmul.batch, 1);
  field.size("heads", matmul.heads, 1);
  field.size("m", matmul.m);
  field.size("n", matmul.n, std::nullopt, kMostColumns);
  field.size("k", matmul.k, std::nullopt, kMostColumns);
  field.word("a_layout", Field::Kind::shape, matmul.a_transposed, kActivationLayouts);
  field.word("a_broadcast", Field::Kind::shape, matmul.a_broadcast, kBroadcasts);
  field.word("w_broadcast", Field::Kind::shape, matmul.w_broadcast, kBroadcasts);
}

template <class Count>
RunsOf<Count> shared_along(Broadcast broadcast, RunsOf<Count> matrices) {
  if (broadcast == Broadcast::batch || broadcast == Broadcast::both) matrices.batch = 1;
  if (broadcast == Broadcast::heads || broadcast == Broadcast::both) matrices.heads = 1;
  return matrices;
}

void validate(const BatchMatmul& matmul, const Product& product) {
  const Dense one{matmul.m, matmul.n, matmul.k};
  definition_of(one).validate(one, product);
  require(matmul.batch >= 1 && matmul.heads >= 1, "batch and heads must be 1 or more");
  const Runs a = shared_along(matmul.a_broadcast, Runs{matmul.batch, matmul.heads});
  const Runs w = shared_along(matmul.w_broadcast, Runs{matmul.batch, matmul.heads});
  require_size("the activation", {a.batch, a.heads, one.m, one.k});
  require_size("the weight", {w.batch, w.heads, one.k, one.n});
  require_size("the output", {matmul.batch, matmul.heads, one.m, one.n});
  require(!product.constant_weights, "batch_matmul's weights are variable");
  require(!steps::residual_of(product.epilogue), "batch_matmul takes no residual");
}

Gemms gemms(const BatchMatmul& matmul) { return {matmul.batch * matmul.heads, {matmul.m, matmul.n, matmul.k}}; }

DimensionsOf<Expr> dimensions(const BatchMatmul& matmul, const Product& product, SizeOf size) {
  const Expr batch = size("batch", matmul.batch);
  const Expr heads = size("heads", matmul.heads);
  const Expr m = size("m", matmul.m);
  const Expr n = size("n", matmul.n);
  const Expr k = size("k", matmul.k);
  const bool km = matmul.a_transposed;
  const bool kn = product.w_layout == WeightLayout::kn;
  return {.a = shared_along<Expr>(matmul.a_broadcast, {batch, heads, km ? k : m, km ? m : k}),
          .w = shared_along<Expr>(matmul.w_broadcast, {batch, heads, kn ? k : n, kn ? n : k}),
          .out = {batch, heads, m, n},
          .channels = n};
}

Sums sums(const BatchMatmul& matmul, const Product& product, const Centered& a, const Centered& w) {
  const auto [count, shape] = gemms(matmul);
  const auto [m, n, k] = shape;
  const bool kn = product.w_layout == WeightLayout::kn;
  Sums all;
  all.reserve(count * m * n);
  for (std::int64_t matrix = 0; matrix < count; ++matrix) {
    const auto own_matrix = [&](Broadcast broadcast) {
      const Runs kept = shared_along(broadcast, Runs{matmul.batch, matmul.heads});
      return matrix / matmul.heads % kept.batch * kept.heads + matrix % kept.heads;
    };
    const RowCopy rows(m, k, [&, first = own_matrix(matmul.a_broadcast) * m * k](std::int64_t row, std::int64_t i) {
      return a(first + (matmul.a_transposed ? i * m + row : row * k + i));
    });
    const RowCopy columns(n, k,
                          [&, first = own_matrix(matmul.w_broadcast) * k * n](std::int64_t column, std::int64_t i) {
                            return w(first + (kn ? i * n + column : column * k + i), column);
                          });
    for (std::int64_t i = 0; i < m * n; ++i) all.push_back(dot(rows[i / n], columns[i % n], k));
  }
  return all;
}

void make_awkward(BatchMatmul& matmul, Random& random, bool /*hardest*/) {
  constexpr std::array kExtents{1, 3, 8, 16, 20, 33, 36, 48, 64, 67, 128, 136};
  constexpr std::array kShared{Broadcast::none,  Broadcast::none,  Broadcast::none,
                               Broadcast::batch, Broadcast::heads, Broadcast::both};
  matmul = {1 + random.below(2),    1 + random.below(3), random.among(kExtents), random.among(kExtents),
            random.among(kExtents), random.one_in(3),    random.among(kShared),  random.among(kShared)};
}

/// A broadcast is a stride of 0 to a kernel, so the broadcasts change too.
void resize(BatchMatmul& matmul, Random& random, Resizing resizing) {
  if (resizing == Resizing::affordable) return;
  const bool a_transposed = matmul.a_transposed;
  make_awkward(matmul, random, /*hardest=*/false);
  matmul.a_transposed = a_transposed;
  if (resizing == Resizing::small) matmul.batch = 1;
}

}  // namespace

Definition<BatchMatmul> definition_of(const BatchMatmul& /*shape*/) {
  return {visit_fields, validate, gemms, dimensions, sums, make_awkward, resize};
}

}  // namespace qtune::products
