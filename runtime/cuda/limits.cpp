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
    case 100: return 227 << 10;
    default: return sm > 80 ? 99 << 10 : kPlainSharedBytes;  // no card since Ampere has less than 99 KiB
  }
}

}  // namespace qtune
