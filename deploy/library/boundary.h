// Where C meets C++: exceptions become statuses, and callers' structs are read by their size.
#pragma once

#include <qtune/qtune.h>

#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <string>

namespace qtune::deploy {

/// For a status that the type of an exception does not tell.
struct StatusError : std::runtime_error {
  StatusError(qtune_status code, const std::string& message) : std::runtime_error(message), status(code) {}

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

/// Throws unless the struct at `bytes` has `least` bytes or more, and only zeros after the `known` ones. Returns how
/// many of the known ones it has.
std::size_t checked_size(const void* bytes, std::size_t least, std::size_t known, const char* name);

/// A copy of a caller's struct. That may be of a later version, if it uses nothing that this one lacks, or of an
/// earlier one, whose missing members are then 0. `first_size` is the size of the struct's first version.
template <class Struct>
Struct sized(const Struct* given, const char* name, std::size_t first_size = sizeof(Struct)) {
  Struct copy{};
  std::memcpy(&copy, given, checked_size(required(given, name), first_size, sizeof(Struct), name));
  return copy;
}

}  // namespace qtune::deploy
