#include "deploy/whole/weights_file.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/expr.h"
#include "deploy/whole/image.h"

namespace qtune::whole {
namespace {

#include "deploy/whole/runtime/checksum.c"  // NOLINT(bugprone-suspicious-include): its functions are static

constexpr std::string_view kMagic = "qtuneWGT";
constexpr std::array<char, c::kPlaceAlignment> kZeros{};

std::int64_t padded_size(const std::string& piece) { return round_up(std::ssize(piece), c::kPlaceAlignment); }

}  // namespace

std::int64_t WeightsFile::add(std::shared_ptr<const std::string> piece) {
  const std::int64_t bytes = padded_size(*pieces_.emplace_back(std::move(piece)));
  bytes_ += bytes;
  return bytes;
}

std::uint64_t WeightsFile::checksum() const {
  struct checksum sum{};
  for (const auto& piece : pieces_) {
    const std::size_t full = piece->size() / kZeros.size() * kZeros.size();
    add_to_checksum(&sum, piece->data(), full);
    if (auto last = kZeros; piece->copy(last.data(), last.size(), full) > 0) {
      add_to_checksum(&sum, last.data(), last.size());
    }
  }
  return value_of_checksum(&sum);
}

void WeightsFile::belong_to(std::string_view image) {
  const c::image_header owner = header_of(image);
  c::weights_header header{.version = c::kWeightsVersion, .bytes = owner.file_bytes, .checksum = owner.file_checksum};
  kMagic.copy(header.magic, sizeof header.magic);
  std::ranges::copy(owner.identity, header.identity);
  header_.assign(c::kPlaceAlignment, '\0');
  std::memcpy(header_.data(), &header, sizeof header);
}

std::vector<std::string_view> WeightsFile::parts() const {
  std::vector<std::string_view> parts{header_};
  for (const auto& piece : pieces_) {
    parts.emplace_back(*piece);
    parts.emplace_back(kZeros.data(), padded_size(*piece) - piece->size());
  }
  std::erase(parts, "");
  return parts;
}

bool is_weights_file(std::string_view start) { return start.starts_with(kMagic); }

}  // namespace qtune::whole
