#include "benchmarks/cpu/peers.h"
#include "benchmarks/suite.h"
#include "runtime/cpu/host_device.h"

int main(int argc, char** argv) {
  using namespace qtune;
  return bench::run_suite(argc, argv, Target::cpu, [](Backend& backend, const std::string& /*libraries*/) {
    std::vector peers{bench::onednn(backend)};
    if (backend.device().isa == host_device(Isa::avx512_vnni, 0).isa) {
      for (const Type weights : {Type::s8, Type::u8}) peers.push_back(bench::onnxruntime(backend, weights));
    }
    return peers;
  });
}
