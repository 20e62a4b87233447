#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace qtune {

class SharedLibrary {
 public:
  /// Whether it is unloaded with this object. Vendors' libraries start threads and register exit handlers.
  enum class Lifetime { object, process };

  /// Opens the first of `names` that loads. Throws std::runtime_error with the loader's reason for the first.
  SharedLibrary(const std::vector<std::string>& names, Lifetime lifetime);

  /// Throws std::runtime_error if there is no such symbol.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  /// Where the loader found it.
  std::filesystem::path folder() const;

 private:
  void* symbol(const char* name) const;

  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace qtune

/// A member named after a function of a C API and bound to it, in a class whose first member is `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator
#define QTUNE_IMPORT(name) decltype(&::name) name = library.function<decltype(::name)>(#name)
