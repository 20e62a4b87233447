#include "runtime/shared_library.h"

#include <dlfcn.h>
#include <link.h>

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

std::filesystem::path SharedLibrary::folder() const {
  link_map* library = nullptr;
  if (dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0) throw std::runtime_error(dlerror());
  return std::filesystem::path(library->l_name).parent_path();
}

}  // namespace qtune
