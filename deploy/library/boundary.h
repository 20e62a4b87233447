// Where C meets C++: exceptions become statuses, and callers' structs are read by their size.
#pragma once

#include <qtune/qtune.h>

#include <cstddef>
#include <stdexcept>
#include <string>

namespace qtune::deploy {

/// For a status that the type of an exception does not tell.
struct Failure : std::runtime_error {
  Failure(qtune_status code, const std::string& message) : std::runtime_error(message), status(code) {}

  qtune_status status;
};

/// Call it in a catch block. It sets qtune_last_error.
qtune_status status_of_exception() noexcept;

/// The frame around an entry point.
template <class Body>
qtune_status guarded(const Body& body) {
  try {
    body();
    return QTUNE_OK;
  } catch (const std::exception&) {  // not the unwinding of a cancelled thread, which must go on
    return status_of_exception();
  }
}

[[noreturn]] void throw_null(const char* name);

template <class Pointee>
Pointee* required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) throw_null(name);
  return pointer;
}

/// The frame around one that makes a handle. `make` gives a smart pointer.
template <class Handle, class Make>
qtune_status create(Handle** handle, const Make& make) {
  return guarded([&] {
    *required(handle, "the address for the result") = nullptr;
    *handle = make().release();
  });
}

/// Throws unless the struct at `bytes` has `known` bytes or more, and only zeros after those.
void check_size(const void* bytes, std::size_t known, const char* name);

/// A caller's struct, which may be of a later version if it uses nothing that this one lacks. Each still has the size
/// of its first version; when one grows, a shorter one must be copied and padded with zeros here.
template <class Struct>
const Struct& sized(const Struct* given, const char* name) {
  check_size(required(given, name), sizeof(Struct), name);
  return *given;
}

}  // namespace qtune::deploy
