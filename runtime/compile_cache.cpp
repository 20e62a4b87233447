// An entry is one file, KEY.qtc2: the hash of the rest, a line with the sizes of the binary's parts, and the parts.
// Version 1's entries are never read, since their keys left out the flags in CXX. They are evicted like any other.
#include "runtime/compile_cache.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include "base/format.h"
#include "runtime/hash.h"
#include "runtime/private_folder.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".qtc";
constexpr int kVersion = 2;

std::string encode(const Binary& binary) {
  const std::string body =
      text::format("{} {}\n{}{}{}", binary.code.size(), binary.ptx.size(), binary.code, binary.ptx, binary.log);
  return hash_of({std::string_view(body)}) + body;
}

std::optional<Binary> decode(std::string_view entry) {
  if (entry.size() < kHashLength) return std::nullopt;
  const std::string_view body = entry.substr(kHashLength);
  if (!entry.starts_with(hash_of({body}))) return std::nullopt;
  const std::size_t line = body.find('\n');
  std::size_t code = 0;
  std::size_t ptx = 0;
  std::istringstream(std::string(body.substr(0, line))) >> code >> ptx;
  const std::string parts(body.substr(line + 1));
  return Binary{parts.substr(0, code), parts.substr(code, ptx), parts.substr(code + ptx)};
}

/// Removes the least recently used entries, and no other file, until `keep_bytes` are left.
void evict(const fs::path& folder, std::uintmax_t keep_bytes) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code vanished;  // another process may be evicting too
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    // This matches what a killed writer left aside, too.
    if (file.path().filename().string().find(kExtension) != kHashLength) continue;
    entries.emplace_back(file.last_write_time(vanished), file.path());
  }
  std::ranges::sort(entries, std::greater{});
  std::uintmax_t bytes = 0;
  for (const auto& [time, path] : entries) {
    const std::uintmax_t size = fs::file_size(path, vanished);
    if (!vanished) bytes += size;
    if (bytes > keep_bytes) fs::remove(path, vanished);
  }
}

class CachedCompiler final : public Compiler {
 public:
  CachedCompiler(std::unique_ptr<Compiler> compiler, CacheSettings settings)
      : compiler_(std::move(compiler)), settings_(std::move(settings)) {}

  std::string identity() const override { return compiler_->identity(); }
  std::string options() const override { return compiler_->options(); }

  Binary compile(const Program& program) const override {
    const std::optional<fs::path> path = path_of(program);
    if (!path) return compiler_->compile(program);
    if (auto binary = decode(read_private_file(*path))) {
      std::error_code read_only;
      fs::last_write_time(*path, fs::file_time_type::clock::now(), read_only);
      return std::move(*binary);
    }
    Binary binary = compiler_->compile(program);
    store(*path, encode(binary));
    return binary;
  }

 private:
  /// Nothing if there is no folder that is this user's alone.
  std::optional<fs::path> path_of(const Program& program) const try {
    const std::string key = hash_of({identity(), options(), hash_of(program)});
    return make_private_folder(settings_.folder) / text::format("{}{}{}", key, kExtension, kVersion);
  } catch (const std::system_error&) {
    return std::nullopt;
  }

  void store(const fs::path& path, const std::string& entry) const try {
    const std::scoped_lock lock(mutex_);
    write_private_file(path, entry);
    // Listing a large cache is slow, so each listing makes room for many entries.
    if (entry.size() <= room_bytes_) {
      room_bytes_ -= entry.size();
      return;
    }
    room_bytes_ = settings_.max_bytes / 16;
    evict(path.parent_path(), settings_.max_bytes - room_bytes_);
  } catch (const std::system_error&) {
    return;  // read-only or full: the binary is still good
  }

  std::unique_ptr<Compiler> compiler_;
  CacheSettings settings_;
  mutable std::mutex mutex_;
  mutable std::uintmax_t room_bytes_ = 0;
};

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

CacheSettings cache_settings_from_environment() {
  std::uint32_t megabytes = 1024;
  if (const std::string_view text = variable("QTUNE_CACHE_MB"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
    if (error != std::errc{} || end != text.end()) {
      throw std::invalid_argument(text::format("QTUNE_CACHE_MB is '{}'; set it to a whole number of MiB", text));
    }
  }
  const std::uintmax_t max_bytes = std::uintmax_t{megabytes} << 20;
  if (const auto folder = variable("QTUNE_CACHE_DIR"); !folder.empty()) return {folder, max_bytes};
  if (const auto caches = variable("XDG_CACHE_HOME"); !caches.empty()) return {fs::path(caches) / "qtune", max_bytes};
  if (const auto home = variable("HOME"); !home.empty()) return {fs::path(home) / ".cache/qtune", max_bytes};
  return {};
}

std::unique_ptr<Compiler> with_cache(std::unique_ptr<Compiler> compiler, CacheSettings settings) {
  if (settings.max_bytes == 0) return compiler;
  return std::make_unique<CachedCompiler>(std::move(compiler), std::move(settings));
}

}  // namespace qtune
