#include "deploy/library/boundary.h"

#include <algorithm>
#include <array>
#include <new>
#include <span>
#include <string_view>

#include "base/format.h"
#include "deploy/whole/executable.h"

namespace qtune::deploy {
namespace {

// Not a string, so that reporting a lack of memory needs none.
thread_local std::array<char, 2048> last_error{};

qtune_status fail(qtune_status status, std::string_view message) {
  std::size_t length = std::min(message.size(), last_error.size() - 1);
  while (length > 0 && length < message.size() && (message[length] & 0xc0) == 0x80) --length;  // inside a character
  *std::replace_copy(message.begin(), message.begin() + length, last_error.begin(), '\n', ' ') = '\0';
  return status;
}

}  // namespace

qtune_status status_of_exception() noexcept try { throw; } catch (const StatusError& error) {
  return fail(error.status, error.what());
} catch (const std::invalid_argument& error) {
  return fail(QTUNE_BAD_ARGUMENT, error.what());
} catch (const whole::LackOfMemory& error) {
  return fail(QTUNE_NO_MEMORY, error.what());
} catch (const std::bad_alloc&) {
  return fail(QTUNE_NO_MEMORY, "the host or the device is out of memory; free some");
} catch (const std::exception& error) {
  return fail(QTUNE_FAILED, error.what());
}

void throw_null(const char* name) { throw std::invalid_argument(text::format("{} is null; give one", name)); }

std::size_t checked_size(const void* bytes, std::size_t least, std::size_t known, const char* name) {
  constexpr std::size_t kLargest = 4096;
  const std::size_t size = *static_cast<const std::size_t*>(bytes);
  if (size < least || size > kLargest) {
    throw std::invalid_argument(text::format("the size of {} is {}; set it to the struct's sizeof", name, size));
  }
  if (size <= known) return size;
  const std::span rest = std::span(static_cast<const char*>(bytes), size).subspan(known);
  if (std::ranges::all_of(rest, [](char byte) { return byte == 0; })) return known;
  throw std::invalid_argument(text::format("{} sets a field that libqtune {} lacks; upgrade it", name, QTUNE_VERSION));
}

}  // namespace qtune::deploy

const char* qtune_last_error() { return qtune::deploy::last_error.data(); }

const char* qtune_version() { return QTUNE_VERSION; }
