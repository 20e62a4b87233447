#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtime/compiler.h"
#include "runtime/shared_library.h"

namespace qtune {

using RangeBody = std::function<void(std::int64_t begin, std::int64_t end)>;

/// Calls `body` on ranges that cover 0 to `items` once, from any threads, and returns when all are done.
using ParallelFor = std::function<void(std::int64_t items, const RangeBody& body)>;

/// A plan's program, loaded into this process.
class CpuProgram {
 public:
  CpuProgram(const Plan& plan, const Binary& binary);

  /// Allocates nothing.
  void launch(const Launch& launch, const Grid& grid, const void* arguments, const ParallelFor& parallel_for) const;

 private:
  using Function = void(const void* arguments, long long begin, long long end);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  SharedLibrary library_;
  std::map<std::string, Function*> kernels_;
};

}  // namespace qtune
