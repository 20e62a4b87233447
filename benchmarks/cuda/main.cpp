#include <iostream>

#include "benchmarks/cuda/cublaslt.h"
#include "benchmarks/suite.h"

namespace qtune::bench {
namespace {

std::vector<Peer> gpu_peers([[maybe_unused]] Backend& backend, [[maybe_unused]] const std::string& libraries) {
#ifdef QTUNE_HAS_CUBLASLT
  try {
    return {cublaslt(dynamic_cast<CudaBackend&>(backend), libraries)};
  } catch (const std::runtime_error& error) {
    std::cerr << "bench: there is no peer (" << error.what() << "); give --cuda-libraries the folder of cuBLASLt\n";
  }
#else
  std::cerr << "bench: there is no peer, as cublasLt.h was not found; set CUDA_HOME to a toolkit and build again\n";
#endif
  return {};
}

}  // namespace
}  // namespace qtune::bench

int main(int argc, char** argv) {
  return qtune::bench::run_suite(argc, argv, qtune::Target::cuda, qtune::bench::gpu_peers);
}
