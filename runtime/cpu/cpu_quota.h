#pragma once

#include <filesystem>
#include <optional>

namespace qtune {

/// How many processors' worth of time this process's control groups allow it, as `docker run --cpus` or a Kubernetes
/// limit sets; nothing if there is no limit. Both versions of cgroups are read, under `root`'s /proc and /sys.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace qtune
