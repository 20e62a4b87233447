#include "runtime/cuda/limits.h"

namespace qtune {

int max_shared_bytes(int sm) {
  switch (sm) {
    case 70:
    case 72: return 96 << 10;
    case 75: return 64 << 10;
    case 80:
    case 87: return 163 << 10;
    case 90:
    case 100:
    case 101:
    case 103:
    case 110: return 227 << 10;
    default: return sm > 80 ? 99 << 10 : kPlainSharedBytes;  // as sm_86, 89 and 120; no card since Ampere has less
  }
}

int max_resident_warps(int sm) {
  switch (sm) {
    case 75: return 32;
    case 80:
    case 90:
    case 100:
    case 103: return 64;
    default: return sm < 75 ? 64 : 48;
  }
}

}  // namespace qtune
