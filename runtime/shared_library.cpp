#include "runtime/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace qtune {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, Lifetime lifetime) : handle_(nullptr, dlclose) {
  std::string reason;
  for (const std::string& name : names) {
    handle_.reset(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | (lifetime == Lifetime::process ? RTLD_NODELETE : 0)));
    if (handle_) return;
    if (reason.empty()) reason = dlerror();
  }
  throw std::runtime_error(reason);
}

void* SharedLibrary::symbol(const char* name) const {
  void* const address = dlsym(handle_.get(), name);
  if (address == nullptr) throw std::runtime_error(dlerror());
  return address;
}

std::vector<std::string> toolkit_library_names(const std::string& stem) {
  const char* const home = std::getenv("CUDA_HOME");
  const std::filesystem::path toolkit = home != nullptr ? home : "/usr/local/cuda";
  std::vector<std::string> names;
  for (const std::filesystem::path& folder : {std::filesystem::path(), toolkit / "lib64", toolkit / "lib"}) {
    // 12 comes first because its code runs on older drivers.
    for (const char* version : {".so.12", ".so.13"}) names.push_back(folder / (stem + version));
  }
  return names;
}

}  // namespace qtune
