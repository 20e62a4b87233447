#include "runtime/hash.h"

#define XXH_INLINE_ALL  // so that a program that links the runtime needs no libxxhash
#include <xxhash.h>

#include "base/format.h"

namespace qtune {

std::string hash_of(const std::vector<std::string_view>& parts) {
  std::string joined;
  for (const std::string_view part : parts) joined.append(std::to_string(part.size())).append(":").append(part);
  const XXH128_hash_t hash = XXH3_128bits(joined.data(), joined.size());
  return text::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_of(const Program& program) {
  std::vector<std::string_view> parts{program.source};
  for (const auto& [path, text] : program.headers) parts.insert(parts.end(), {path, text});
  return hash_of(parts);
}

}  // namespace qtune
