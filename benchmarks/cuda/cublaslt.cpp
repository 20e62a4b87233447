// All of the heuristic's algorithms, in each layout that the manual gives for tensor cores.
#include <cublasLt.h>

#include <array>

#include "base/format.h"
#include "benchmarks/cuda/contest.h"
#include "benchmarks/cuda/cutlass_kernel.h"

namespace qtune::bench {
namespace {

constexpr std::uint64_t kWorkspaceBytes = 32 << 20;
constexpr int kMostAlgorithms = 32;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(text::format("cuBLASLt gave status {}", static_cast<int>(status)));
  }
}

template <class Handle, class... Parameters>
Owned<Handle> create(cublasStatus_t (*make)(Handle*, Parameters...), cublasStatus_t (*destroy)(Handle),
                     std::type_identity_t<Parameters>... parameters) {
  Handle handle = nullptr;
  check(make(&handle, parameters...));
  return {handle, destroy};
}

template <class Handle>
void set(auto setter, const Handle& handle, auto attribute, auto value) {
  check(setter(handle.get(), attribute, &value, sizeof value));
}

struct Api {
  SharedLibrary library;
  QTUNE_IMPORT(cublasLtCreate);
  QTUNE_IMPORT(cublasLtDestroy);
  QTUNE_IMPORT(cublasLtGetVersion);
  QTUNE_IMPORT(cublasLtMatmul);
  QTUNE_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  QTUNE_IMPORT(cublasLtMatmulDescCreate);
  QTUNE_IMPORT(cublasLtMatmulDescDestroy);
  QTUNE_IMPORT(cublasLtMatmulDescSetAttribute);
  QTUNE_IMPORT(cublasLtMatmulPreferenceCreate);
  QTUNE_IMPORT(cublasLtMatmulPreferenceDestroy);
  QTUNE_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  QTUNE_IMPORT(cublasLtMatrixLayoutCreate);
  QTUNE_IMPORT(cublasLtMatrixLayoutDestroy);
  QTUNE_IMPORT(cublasLtMatrixLayoutSetAttribute);
  QTUNE_IMPORT(cublasLtMatrixTransform);
  QTUNE_IMPORT(cublasLtMatrixTransformDescCreate);
  QTUNE_IMPORT(cublasLtMatrixTransformDescDestroy);
  Owned<cublasLtHandle_t> handle = create(cublasLtCreate, cublasLtDestroy);
};

class Matmul {
 public:
  Matmul(std::shared_ptr<const Api> api, CudaBackend& backend, const PeerProblem& bare, int copies)
      : lt_(std::move(api)),
        backend_(backend),
        bare_(bare),
        copies_(copies),
        shape_(gemm_of(bare.product)),
        batch_(bare.product.is<BatchMatmul>() ? images_of(bare.product) : 1),
        out_type_(bare.product.out == Type::s8 ? CUDA_R_8I : CUDA_R_32I),
        workspace_(backend.allocate(kWorkspaceBytes)) {}

  /// "TN". cuBLASLt is column-major, so it is asked for out' = w' a', with the weights as its transposed first operand.
  void add_plain(std::vector<Candidate>& candidates) const {
    const auto [m, n, k] = shape_;
    const Bytes& w = bare_.operands.bytes("w");
    add({.transposes = CUBLASLT_MATMUL_DESC_TRANSA,
         .first = layout(CUDA_R_8I, CUBLASLT_ORDER_COL, k, n, k, n * k),
         .second = layout(CUDA_R_8I, CUBLASLT_ORDER_COL, k, m, k, m * k),
         .out = layout(out_type_, CUBLASLT_ORDER_COL, n, m, n, m * n)},
        bare_.operands.bytes("a"), copies_of(backend_, upload(backend_, w), w.size(), copies_),
        plain_output(bare_.product), candidates);
  }

  /// "NT", with activations and outputs in COL32 and weights in `order`, whose tiles have `tile_rows`.
  void add_tiled(cublasLtOrder_t order, std::int64_t tile_rows, std::vector<Candidate>& candidates) const {
    const auto [m, n, k] = shape_;
    const Image a{k, 1, m, 32};
    const Image out{n, 1, m, 32};
    const std::int64_t w_bytes = round_up(n, tile_rows) * round_up(k, 32);
    const auto plain_w = layout(CUDA_R_8I, CUBLASLT_ORDER_ROW, n, k, k, n * k);
    const auto tiled_w = layout(CUDA_R_8I, order, n, k, 32 * round_up(n, tile_rows), w_bytes);

    const Memory from = upload(backend_, bare_.operands.bytes("w"));
    const Memory to = upload(backend_, Bytes(batch_ * w_bytes));
    const auto transform =
        create(lt_->cublasLtMatrixTransformDescCreate, lt_->cublasLtMatrixTransformDescDestroy, CUDA_R_32F);
    const float one = 1;
    const float zero = 0;
    const cublasStatus_t status =
        lt_->cublasLtMatrixTransform(lt_->handle.get(), transform.get(), &one, from.get(), plain_w.get(), &zero,
                                     nullptr, nullptr, to.get(), tiled_w.get(), stream());
    if (status != CUBLAS_STATUS_SUCCESS) return;
    add({.transposes = CUBLASLT_MATMUL_DESC_TRANSB,
         .first = layout(CUDA_R_8I, CUBLASLT_ORDER_COL32, m, k, 32 * m, a.elements()),
         .second = tiled_w,
         .out = layout(out_type_, CUBLASLT_ORDER_COL32, m, n, 32 * m, out.elements())},
        relayout(bare_.operands.bytes("a"), {k, 1, m, k}, a), copies_of(backend_, to, batch_ * w_bytes, copies_), out,
        candidates);
  }

 private:
  using MatrixLayout = Owned<cublasLtMatrixLayout_t>;

  /// The weights are the operand that is transposed.
  struct Form {
    cublasLtMatmulDescAttributes_t transposes;
    MatrixLayout first, second, out;
  };

  cudaStream_t stream() const { return static_cast<cudaStream_t>(backend_.stream()); }

  MatrixLayout layout(cudaDataType type, cublasLtOrder_t order, std::int64_t rows, std::int64_t columns,
                      std::int64_t leading, std::int64_t batch_stride) const {
    auto made = create(lt_->cublasLtMatrixLayoutCreate, lt_->cublasLtMatrixLayoutDestroy, type, rows, columns, leading);
    set(lt_->cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_ORDER, order);
    if (batch_ == 1) return made;
    set(lt_->cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
        static_cast<std::int32_t>(batch_));
    set(lt_->cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
    return made;
  }

  void add(const Form& form, const Bytes& activations, const std::vector<Memory>& weights, const Image& out_layout,
           std::vector<Candidate>& candidates) const {
    const bool scaled = out_type_ == CUDA_R_8I;
    const auto operation = create(lt_->cublasLtMatmulDescCreate, lt_->cublasLtMatmulDescDestroy, CUBLAS_COMPUTE_32I,
                                  scaled ? CUDA_R_32F : CUDA_R_32I);
    set(lt_->cublasLtMatmulDescSetAttribute, operation, form.transposes, CUBLAS_OP_T);
    const auto preference = create(lt_->cublasLtMatmulPreferenceCreate, lt_->cublasLtMatmulPreferenceDestroy);
    set(lt_->cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
        kWorkspaceBytes);
    std::array<cublasLtMatmulHeuristicResult_t, kMostAlgorithms> results{};
    int count = 0;
    const cublasStatus_t status = lt_->cublasLtMatmulAlgoGetHeuristic(
        lt_->handle.get(), operation.get(), form.first.get(), form.second.get(), form.out.get(), form.out.get(),
        preference.get(), kMostAlgorithms, results.data(), &count);
    if (status != CUBLAS_STATUS_SUCCESS) return;

    const Memory a = upload(backend_, activations);
    const Memory out =
        backend_.allocate(batch_ * shape_.m * out_layout.stored_channels() * bytes_of(bare_.product.out));
    const std::int32_t alpha = scaled ? std::bit_cast<std::int32_t>(scale_of(bare_)) : 1;
    for (const auto& result : std::span(results).first(count)) {
      const auto launch = [=, lt = lt_, workspace = workspace_, to = stream()](const Memory& w) {
        const bool w_first = form.transposes == CUBLASLT_MATMUL_DESC_TRANSA;
        const std::int32_t beta = 0;  // as a float too
        return lt->cublasLtMatmul(lt->handle.get(), operation.get(), &alpha, (w_first ? w : a).get(), form.first.get(),
                                  (w_first ? a : w).get(), form.second.get(), &beta, out.get(), form.out.get(),
                                  out.get(), form.out.get(), &result.algo, workspace.get(), kWorkspaceBytes,
                                  to) == CUBLAS_STATUS_SUCCESS;
      };
      if (result.state == CUBLAS_STATUS_SUCCESS) candidates.push_back({launch, weights, out, out_layout});
    }
  }

  std::shared_ptr<const Api> lt_;
  CudaBackend& backend_;
  const PeerProblem& bare_;
  int copies_;
  Dense shape_;
  std::int64_t batch_;
  cudaDataType out_type_;
  Memory workspace_;
};

}  // namespace

Library cublaslt(CudaBackend& backend, const std::string& folders) {
  const auto api = std::make_shared<const Api>(Api{open_library({"libcublasLt.so.12", "libcublasLt.so.13"}, folders)});
  return {text::format("cuBLASLt {}", api->cublasLtGetVersion()), [api, &backend](const PeerProblem& bare, int copies) {
            std::vector<Candidate> candidates;
            if (!is_plain_product(bare.product)) return candidates;
            const Matmul matmul(api, backend, bare, copies);
            const int sm = backend.device().sm;
            matmul.add_plain(candidates);
            if (sm >= 75 && sm < 90) matmul.add_tiled(CUBLASLT_ORDER_COL4_4R2_8C, 8, candidates);
            if (sm >= 80 && sm < 90) matmul.add_tiled(CUBLASLT_ORDER_COL32_2R_4R4, 32, candidates);
            return candidates;
          }};
}

}  // namespace qtune::bench
