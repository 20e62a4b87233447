#include "runtime/cuda/libraries.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>

namespace qtune {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

Folders split_at_colons(const std::string& list) {
  Folders folders;
  std::istringstream stream(list);
  for (std::string folder; std::getline(stream, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

/// Sorted, so that the same library is found on every run. A missing folder has none.
Folders entries_of(const fs::path& folder) {
  std::error_code missing;
  Folders entries(fs::directory_iterator(folder, missing), {});
  std::ranges::sort(entries);
  return entries;
}

Folders toolkit_folders() {
  const std::string home = variable("CUDA_HOME");
  const fs::path toolkit = home.empty() ? "/usr/local/cuda" : home;
  return {toolkit / "lib64", toolkit / "lib"};
}

/// CUDA 12's packages have a folder each, as in nvidia/cuda_nvrtc/lib, and CUDA 13's share nvidia/cu13/lib.
void add_nvidia_packages(const fs::path& site_packages, Folders& folders) {
  for (const fs::path& package : entries_of(site_packages / "nvidia")) folders.push_back(package / "lib");
}

Folders active_environment_folders() {
  Folders folders;
  for (const fs::path prefix : {variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")}) {
    if (prefix.empty()) continue;
    for (const fs::path& python : entries_of(prefix / "lib")) add_nvidia_packages(python / "site-packages", folders);
  }
  return folders;
}

/// Only the interpreter knows its packages: it may be a shim, and it honours PYTHONPATH and the user's own.
Folders python_folders() {
  constexpr const char* kCommand = R"(python3 -c 'import sys; print(*sys.path, sep=":", end="")' </dev/null 2>&-)";
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> python(popen(kCommand, "re"), pclose);
  std::string search_path;
  for (int byte = 0; python && (byte = std::fgetc(python.get())) != EOF;) search_path += static_cast<char>(byte);
  Folders folders;
  for (const fs::path& site_packages : split_at_colons(search_path)) add_nvidia_packages(site_packages, folders);
  return folders;
}

SharedLibrary open_in(const std::vector<Folders>& places, const std::vector<std::string>& files) {
  std::vector<std::string> names;
  for (const Folders& folders : places) {
    for (const std::string& file : files) {
      for (const fs::path& folder : folders) names.push_back(folder / file);
    }
  }
  return {names, SharedLibrary::Lifetime::process};
}

}  // namespace

SharedLibrary open_cuda_library(const std::vector<std::string>& files, const std::string& folders) {
  const Folders loaders_path{fs::path()};  // a bare name
  std::vector<Folders> places{split_at_colons(folders), loaders_path, toolkit_folders(), active_environment_folders()};
  try {
    return open_in(places, files);
  } catch (const std::runtime_error&) {
    places.push_back(python_folders());
    return open_in(places, files);
  }
}

}  // namespace qtune
