#include "runtime/cpu/host_device.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "runtime/cpu/cpu_name.h"
#include "runtime/cpu/cpu_quota.h"

namespace qtune {
namespace {

std::string host_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  return cpu_name(cpuinfo);
}

#ifdef __x86_64__
/// Linux lets a process use the tile registers only once it has asked.
bool is_granted_tiles() {
  constexpr long kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr long kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

}  // namespace

bool host_runs(Isa isa) {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  switch (isa) {
    case Isa::portable: break;
    case Isa::avx2: return avx2;
    case Isa::avx_vnni: return avx2 && __builtin_cpu_supports("avxvnni");
    case Isa::avx512: return avx512;
    case Isa::avx512_vnni: return avx512 && __builtin_cpu_supports("avx512vnni");
    case Isa::amx: return host_runs(Isa::avx512_vnni) && __builtin_cpu_supports("amx-int8") && is_granted_tiles();
  }
#endif
  return isa == Isa::portable;
}

int default_threads() {
  cpu_set_t allowed;
  const double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  // Rounded down: threads that outrun the quota are all stopped for the rest of its period.
  return static_cast<int>(std::clamp(cpu_quota().value_or(cores), 1.0, cores));
}

Device host_device(Isa cap, int threads) {
  Isa isa = cap;
  while (!host_runs(isa)) isa = static_cast<Isa>(static_cast<int>(isa) - 1);
  return {.target = Target::cpu, .model = host_model(), .isa = isa, .units = threads > 0 ? threads : default_threads()};
}

}  // namespace qtune
