#include "runtime/cpu/cpu_quota.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/files.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

enum class Version { v1, v2 };

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

/// Each line of /proc/self/cgroup is ID:CONTROLLERS:GROUP, and version 2's has no controllers.
std::optional<fs::path> own_group(const fs::path& root, Version version) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, group);) {
    if (version == Version::v2 ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return std::nullopt;
}

/// A container often mounts its own group alone, and not the whole hierarchy.
struct Mount {
  Version version;
  fs::path group;
  fs::path folder;
};

/// Each line of mountinfo is ID PARENT DEVICE ROOT FOLDER OPTIONS [TAG...] - TYPE SOURCE OPTIONS.
std::vector<Mount> cpu_mounts(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    std::istringstream stream(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (words.size() < 10) continue;
    const std::string& type = words[words.size() - 3];
    const fs::path folder = root / fs::path(words[4]).relative_path();
    if (type == "cgroup2") mounts.push_back({Version::v2, words[3], folder});
    if (type == "cgroup" && lists_cpu(words.back())) mounts.push_back({Version::v1, words[3], folder});
  }
  return mounts;
}

/// Infinite for none, which version 1 writes as -1 and version 2 as "max".
double quota_in(const fs::path& folder, Version version) {
  std::istringstream numbers(version == Version::v2 ? read_file(folder / "cpu.max")
                                                    : read_file(folder / "cpu.cfs_quota_us") + " " +
                                                          read_file(folder / "cpu.cfs_period_us"));
  double quota_us = 0;
  double period_us = 0;
  numbers >> quota_us >> period_us;
  return quota_us > 0 && period_us > 0 ? quota_us / period_us : HUGE_VAL;
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  double least = HUGE_VAL;
  for (auto [version, mounted_group, folder] : cpu_mounts(root)) {
    const fs::path below = own_group(root, version).value_or("").lexically_relative(mounted_group);
    if (below.empty() || *below.begin() == "..") continue;
    // The limit of every group above ours binds too.
    least = std::min(least, quota_in(folder, version));
    for (const fs::path& name : below) {
      folder /= name;
      least = std::min(least, quota_in(folder, version));
    }
  }
  return std::isfinite(least) ? std::optional(least) : std::nullopt;
}

}  // namespace qtune
