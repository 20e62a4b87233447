#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/plan.h"

namespace qtune {

inline constexpr std::size_t kHashLength = 32;

/// XXH3's 128 bits in hexadecimal. Where one part ends and the next begins counts too.
std::string hash_of(const std::vector<std::string_view>& parts);

/// Covers the source and every header.
std::string hash_of(const Program& program);

}  // namespace qtune
