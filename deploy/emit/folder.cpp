#include "deploy/emit/folder.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <system_error>

#include "base/format.h"
#include "base/staged_file.h"
#include "deploy/emit/c_code.h"
#include "deploy/emit/manifest.h"
#include "deploy/whole/weights_file.h"
#include "runtime/files.h"
#include "runtime/hash.h"

namespace qtune::aot {
namespace {

namespace fs = std::filesystem;

/// Even as a link to nothing.
bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// The first folder that has to be made on the way to `folder`; empty if there is none.
fs::path first_missing(const fs::path& folder) {
  fs::path missing;
  for (fs::path path = fs::absolute(folder); !is_there(path); path = path.parent_path()) missing = path;
  return missing;
}

void require_writable(const fs::path& folder) {
  const fs::path missing = first_missing(folder);
  const fs::path present = missing.empty() ? folder : missing.parent_path();
  if (access((present / ".").c_str(), W_OK | X_OK) == 0) return;
  throw std::invalid_argument(text::format("cannot write in '{}' ({}); give -o another folder", present.string(),
                                           std::generic_category().message(errno)));
}

bool holds_manifest(const fs::path& path) { return is_manifest(read_file(path)); }

bool holds_banner(const fs::path& path) {
  return read_file(path).find(kBanner.substr(0, kBanner.size() - 1)) != std::string::npos;  // whatever ends its line
}

bool holds_weights(const fs::path& path) {
  std::string start(sizeof(std::uint64_t), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return whole::is_weights_file(start);
}

void require_ours(const fs::path& path, bool (*is_ours)(const fs::path& file)) {
  std::error_code ignored;
  if (!is_there(path) || (fs::is_regular_file(path, ignored) && is_ours(path))) return;
  throw std::invalid_argument(
      text::format("'{}' is not one that tune build wrote; remove it, or give -o another folder", path.string()));
}

/// A manifest may have been edited, so only what a build could have written is taken from it.
bool is_binary_file(const fs::path& path) {
  const std::string stem = path.stem();
  const fs::path extension = path.extension();
  return path.parent_path() == kBinaries && stem.size() == kHashLength &&
         stem.find_first_not_of("0123456789abcdef") == std::string::npos &&
         (extension == ".so" || extension == ".cubin" || extension == ".ptx" || extension == ".image");
}

/// The binaries that the folder's manifest lists, relative to the folder.
std::set<std::string> listed_binaries(const fs::path& folder) {
  std::set<std::string> paths;
  std::error_code missing;
  if (!fs::is_regular_file(folder / kManifest, missing)) return paths;
  const auto manifest = nlohmann::json::parse(read_file(folder / kManifest), nullptr, /*allow_exceptions=*/false);
  const auto add = [&](const nlohmann::json& owner, const char* field) {
    const auto path = owner.find(field);
    if (path != owner.end() && path->is_string() && is_binary_file(path->get<std::string>())) paths.insert(*path);
  };
  if (!manifest.contains("kernels")) return paths;
  add(manifest, "image");
  for (const nlohmann::json& kernel : manifest["kernels"]) {
    for (const char* field : {"binary", "ptx"}) add(kernel, field);
  }
  return paths;
}

void write_together(const fs::path& folder, const std::vector<BuildFile>& files, const Paths& in_use) {
  std::list<StagedFile> staged;
  for (const auto& [path, parts] : files) {
    StagedFile& file = staged.emplace_back(Destination(folder / path, in_use));
    for (const std::string_view part : parts) file.write(part);
    file.finish();
  }
  for (StagedFile& file : staged) file.commit();
}

/// From `innermost` up to `outermost`, as far as they are empty.
void remove_empty_folders(const fs::path& innermost, const fs::path& outermost) {
  std::error_code not_empty;
  for (fs::path path = fs::absolute(innermost); path != outermost.parent_path(); path = path.parent_path()) {
    fs::remove(path, not_empty);
  }
}

}  // namespace

void check_folder(const fs::path& folder, const std::string& name, const Paths& in_use) {
  if (folder.empty()) throw std::invalid_argument("the folder to write has no name; give -o one");
  require_writable(folder);
  require_writable(folder / kBinaries);
  require_ours(folder / kManifest, holds_manifest);
  for (const char* extension : {".h", ".c"}) require_ours(folder / (name + extension), holds_banner);
  if (!is_there(folder)) return;
  for (const std::string& file : {name + ".h", name + ".c", std::string(kManifest)}) {
    Destination(folder / file, in_use).check();
  }
}

void check_weights_destination(const fs::path& file, const Paths& in_use) {
  require_ours(file, holds_weights);
  if (is_there(file.parent_path())) Destination(file, in_use).check();
}

void write_files(const std::vector<BuildFile>& files, const fs::path& folder, const Paths& in_use) {
  const std::set<std::string> earlier = listed_binaries(folder);
  const fs::path made = first_missing(folder / kBinaries);
  try {
    fs::create_directories(folder / kBinaries);
    write_together(folder, files, in_use);
  } catch (const std::exception&) {
    if (!made.empty()) remove_empty_folders(folder / kBinaries, made);
    throw;
  }
  for (const std::string& path : earlier) {
    std::error_code gone;
    if (std::ranges::count(files, path, &BuildFile::path) == 0) fs::remove(folder / path, gone);
  }
}

void write_build(const Build& build, const fs::path& folder, const Paths& in_use) {
  check_folder(folder, build.name, in_use);
  const std::map<std::string, std::string> binaries = binary_files_of(build);
  const std::string header = c_header_of(build);
  const std::string source = c_source_of(build);
  const std::string manifest = manifest_of(build);
  std::vector<BuildFile> files;
  files.reserve(binaries.size());
  for (const auto& [path, content] : binaries) files.push_back({path, {content}});
  files.insert(files.end(), {{build.name + ".h", {header}}, {build.name + ".c", {source}}, {kManifest, {manifest}}});
  write_files(files, folder, in_use);
}

Paths files_of_build(const fs::path& folder) {
  Paths files{folder / kManifest};
  for (const std::string& path : listed_binaries(folder)) files.push_back(folder / path);
  return files;
}

}  // namespace qtune::aot
