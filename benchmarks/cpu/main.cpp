#include "benchmarks/cpu/peak.h"
#include "benchmarks/cpu/peers.h"
#include "benchmarks/suite.h"
#include "runtime/cpu/host_device.h"
#include "templates/cpu/machine.h"

namespace qtune::bench {
namespace {

/// ONNX Runtime cannot be capped, so it takes part only at the machine's own instruction set. It needs u8 weights to be
/// exact only without VNNI.
PeerSource onnxruntime_with(Type weights) {
  const auto open = [weights](Backend& backend, const std::string& /*folders*/) -> std::optional<Peer> {
    const Isa isa = backend.device().isa;
    const bool has_vnni = cpu::machine_of(isa).group == 4;
    if (isa != host_device(kWidestIsa, 0).isa || (weights == Type::u8 && has_vnni)) return std::nullopt;
    return onnxruntime(backend, weights);
  };
  return {weights == Type::u8 ? "ONNX Runtime with u8 weights" : "ONNX Runtime", open};
}

}  // namespace
}  // namespace qtune::bench

int main(int argc, char** argv) {
  using namespace qtune;
  const auto open_onednn = [](Backend& backend, const std::string& /*folders*/) { return bench::onednn(backend); };
  const std::vector<bench::PeerSource> peers{
      {"oneDNN", open_onednn}, bench::onnxruntime_with(Type::s8), bench::onnxruntime_with(Type::u8)};
  return bench::run_suite(argc, argv, Target::cpu, peers, bench::peak_macs_per_us);
}
