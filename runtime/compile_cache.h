#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "runtime/compiler.h"

namespace qtune {

struct CacheSettings {
  std::filesystem::path folder;
  std::uintmax_t max_bytes = 0;  // 0 turns the cache off
};

/// From QTUNE_CACHE_DIR and QTUNE_CACHE_MB, else 1 GiB under the user's cache folder. Throws std::invalid_argument.
CacheSettings cache_settings_from_environment();

/// `compiler` behind a cache on disk that one user's processes can share. An entry that is damaged, or that another
/// user could have written, is compiled again. The least recently used go when the cache outgrows its size. A cache
/// that cannot be written only costs time.
std::unique_ptr<Compiler> with_cache(std::unique_ptr<Compiler> compiler, CacheSettings settings);

}  // namespace qtune
