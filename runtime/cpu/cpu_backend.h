#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/backend.h"

namespace qtune {

using RangeBody = std::function<void(std::int64_t begin, std::int64_t end)>;

/// Calls `body` on ranges that cover 0 to `items` once, from any threads, and returns when all are done.
using ParallelFor = std::function<void(std::int64_t items, const RangeBody& body)>;

/// `device` must be one that host_device gave.
std::unique_ptr<Backend> open_cpu(Device device, ParallelFor parallel_for);

}  // namespace qtune
