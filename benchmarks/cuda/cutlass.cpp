// Each of CUTLASS's tiles. None splits K, since its serial split would round 8-bit outputs once for each part.
#include <bit>
#include <future>
#include <map>

#include "benchmarks/cuda/contest.h"
#include "benchmarks/cuda/cutlass_kernel.h"
#include "benchmarks/cuda/cutlass_task.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/cuda/limits.h"

namespace qtune::bench {
namespace {

CutlassTask task_of(const PeerProblem& bare) {
  const auto [m, n, k] = gemm_of(bare.product);
  const auto narrow = [](auto... values) { return std::array{static_cast<int>(values)...}; };
  CutlassTask task{.scale = scale_of(bare),
                   .batch = 1,
                   .m = static_cast<int>(m),
                   .n = static_cast<int>(n),
                   .k = static_cast<int>(k)};
  if (!bare.product.is<BatchMatmul>() && is_plain_product(bare.product)) return task;
  task.batch = static_cast<int>(images_of(bare.product));
  if (const auto* const conv = std::get_if<Convolution>(&bare.product.shape)) {
    const auto axis_of = [&](const Axis& axis) {
      return std::bit_cast<CutlassTask::Axis>(
          narrow(axis.size, axis.taps, axis.pad_before, axis.stride, axis.dilation, conv->outputs(axis)));
    };
    task.k = static_cast<int>(conv->channels);
    task.y = axis_of(conv->y);
    task.x = axis_of(conv->x);
  }
  return task;
}

class Kernel {
 public:
  Kernel(std::shared_ptr<const Driver> cuda, CudaBackend& backend, const Binary& binary)
      : driver_(std::move(cuda)), backend_(backend), module_(load_module(*driver_, binary)) {
    driver_->check(driver_->cuModuleGetFunction(&prepare_, module_.get(), "prepare"), "find CUTLASS's kernel");
    driver_->check(driver_->cuModuleGetFunction(&run_, module_.get(), "run"), "find CUTLASS's kernel");
  }

  /// Nothing if the card lacks the shared memory.
  std::optional<CutlassLaunch> prepare(CutlassTask task) const {
    const Memory memory = backend_.allocate(sizeof(CutlassLaunch));
    void* address = memory.get();
    std::array<void*, 2> parameters{&task, static_cast<void*>(&address)};
    driver_->check(driver_->cuLaunchKernel(prepare_, 1, 1, 1, 1, 1, 1, 0, stream(), parameters.data(), nullptr),
                   "prepare CUTLASS's kernel");
    std::array<std::uint8_t, sizeof(CutlassLaunch)> bytes{};
    backend_.download(bytes, memory.get());
    const auto launch = std::bit_cast<CutlassLaunch>(bytes);
    const auto shared_bytes = static_cast<int>(launch.shared_bytes);
    if (shared_bytes > max_shared_bytes(backend_.device().sm)) return std::nullopt;
    driver_->check(driver_->cuFuncSetAttribute(run_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes),
                   "give CUTLASS's kernel its shared memory");
    return launch;
  }

  bool run(CutlassLaunch launch, const std::array<std::int64_t, 3>& grid) const {
    void* parameter = launch.parameters;
    return driver_->cuLaunchKernel(run_, grid[0], grid[1], grid[2], launch.threads, 1, 1, launch.shared_bytes, stream(),
                                   &parameter, nullptr) == CUDA_SUCCESS;
  }

 private:
  CUstream stream() const { return static_cast<CUstream>(backend_.stream()); }

  std::shared_ptr<const Driver> driver_;
  CudaBackend& backend_;
  Owned<CUmodule> module_;
  CUfunction prepare_ = nullptr;
  CUfunction run_ = nullptr;
};

std::vector<Candidate> candidates_of(const std::shared_ptr<const Driver>& driver, CudaBackend& backend,
                                     const PeerProblem& bare, int copies) {
  const Product& product = bare.product;
  if (!cutlass_takes(product)) return {};
  Bytes w = bare.operands.bytes("w");
  if (const auto* const conv = std::get_if<Convolution>(&product.shape)) {
    w = relayout(w, {conv->channels, conv->y.taps, conv->x.taps},
                 {conv->channels, conv->y.taps, conv->x.taps, conv->channels});
  }
  const std::vector<Memory> weights = copies_of(backend, upload(backend, w), w.size(), copies);
  const Memory a = upload(backend, bare.operands.bytes("a"));
  const Memory out = backend.allocate(bare.expected.size());
  CutlassTask task = task_of(bare);
  task.a = reinterpret_cast<signed char*>(a.get());
  task.out = out.get();

  const int sm = backend.device().sm;
  std::vector<std::pair<CutlassTile, std::future<Binary>>> compilations;
  for (const CutlassTile& tile : cutlass_tiles(sm)) {
    compilations.emplace_back(tile,
                              std::async(std::launch::async, compile_cutlass, product, tile, sm, NvrtcSettings()));
  }
  std::vector<Candidate> candidates;
  for (auto& [tile, binary] : compilations) {
    const Kernel kernel(driver, backend, binary.get());
    std::map<const void*, std::optional<CutlassLaunch>> launches;  // by weights
    for (const Memory& copy : weights) {
      task.w = reinterpret_cast<signed char*>(copy.get());
      launches[copy.get()] = kernel.prepare(task);
    }
    const std::array grid{ceil_div(task.m, tile.m), ceil_div(task.n, tile.n),
                          product.is<BatchMatmul>() ? task.batch : std::int64_t{1}};
    const auto launch = [kernel, launches, grid, a](const Memory& copy) {
      const std::optional<CutlassLaunch>& prepared = launches.at(copy.get());
      return prepared && kernel.run(*prepared, grid);
    };
    candidates.push_back({launch, weights, out, plain_output(product)});
  }
  return candidates;
}

}  // namespace

Library cutlass(CudaBackend& backend) {
  return {"CUTLASS " + cutlass_version(),
          [driver = std::make_shared<const Driver>(open_driver()), &backend](const PeerProblem& bare, int copies) {
            return candidates_of(driver, backend, bare, copies);
          }};
}

}  // namespace qtune::bench
