#include "deploy/whole/image.h"

#include <cstddef>
#include <cstring>

#include "base/expr.h"
#include "base/message.h"
#include "runtime/hash.h"

namespace qtune::whole {
namespace {

constexpr std::string_view kMagic = "qtuneIMG";

std::string hash_of_image(std::string_view image) {
  constexpr std::size_t kBegin = offsetof(c::image_header, identity);
  return hash_of({image.substr(0, kBegin), image.substr(kBegin + sizeof c::image_header::identity)});
}

}  // namespace

std::int64_t ImageWriter::append(std::string_view bytes) {
  const std::int64_t offset = round_up(std::ssize(bytes_), sizeof(std::int64_t));
  bytes_.resize(offset);
  bytes_ += bytes;
  return offset;
}

std::int64_t ImageWriter::add_text(const std::string& text) {
  const auto [entry, is_new] = offset_by_text_.try_emplace(text);
  if (is_new) entry->second = append({text.c_str(), text.size() + 1});
  return entry->second;
}

std::string ImageWriter::finish(c::image_header header) && {
  kMagic.copy(header.magic, sizeof header.magic);
  header.version = c::kImageVersion;
  std::memcpy(bytes_.data(), &header, sizeof header);
  const std::string hash = hash_of_image(bytes_);
  for (const int half : {0, 1}) {
    header.identity[half] = std::stoull(hash.substr(half * kHashLength / 2, kHashLength / 2), nullptr, 16);
  }
  std::memcpy(bytes_.data(), &header, sizeof header);
  return std::move(bytes_);
}

c::image_header header_of(std::string_view image) {
  c::image_header header{};
  image.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

std::string identity_of(std::string_view image) {
  const c::image_header header = header_of(image);
  return text::format("{:016x}{:016x}", header.identity[0], header.identity[1]);
}

void check_image(std::string_view image) {
  const bool has_header = image.size() >= sizeof(c::image_header) && image.starts_with(kMagic);
  if (const std::int64_t version = header_of(image).version; has_header && version > c::kImageVersion) {
    refuse("the image's version is {} and this build reads up to {}; upgrade qtune", version, int{c::kImageVersion});
  }
  if (!has_header || identity_of(image) != hash_of_image(image)) {
    refuse("the image is missing, damaged or cut short; copy it as binary data, or run tune build again");
  }
}

}  // namespace qtune::whole
