#include "deploy/emit/folder.h"

#include <unistd.h>

#include <list>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <system_error>

#include "base/format.h"
#include "base/staged_file.h"
#include "deploy/emit/c_code.h"
#include "deploy/emit/manifest.h"
#include "runtime/files.h"
#include "runtime/hash.h"

namespace qtune::aot {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<std::pair<std::string, std::string>>;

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

void require_ours(const fs::path& path, bool (*is_ours)(const std::string& content)) {
  std::error_code ignored;
  if (!is_there(path) || (fs::is_regular_file(path, ignored) && is_ours(read_file(path)))) return;
  throw std::invalid_argument(
      text::format("'{}' is not one that tune build wrote; remove it, or give -o another folder", path.string()));
}

/// A manifest may have been edited, so only what a build could have written is taken from it.
bool is_binary_file(const fs::path& path) {
  const std::string stem = path.stem();
  const fs::path extension = path.extension();
  return path.parent_path() == kBinaries && stem.size() == kHashLength &&
         stem.find_first_not_of("0123456789abcdef") == std::string::npos &&
         (extension == ".so" || extension == ".cubin" || extension == ".ptx");
}

/// The binaries that the folder's manifest lists, relative to the folder.
std::set<std::string> listed_binaries(const fs::path& folder) {
  std::set<std::string> paths;
  std::error_code missing;
  if (!fs::is_regular_file(folder / kManifest, missing)) return paths;
  const auto manifest = nlohmann::json::parse(read_file(folder / kManifest), nullptr, /*allow_exceptions=*/false);
  if (!manifest.contains("kernels")) return paths;
  for (const nlohmann::json& kernel : manifest["kernels"]) {
    for (const char* field : {"binary", "ptx"}) {
      const auto path = kernel.find(field);
      if (path != kernel.end() && path->is_string() && is_binary_file(path->get<std::string>())) paths.insert(*path);
    }
  }
  return paths;
}

/// `files` has each one's path in the folder and its content. They are committed in that order.
void write_together(const fs::path& folder, const Files& files, const Paths& in_use) {
  std::list<StagedFile> staged;
  for (const auto& [path, content] : files) {
    StagedFile& file = staged.emplace_back(Destination(folder / path, in_use));
    file.write(content);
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
  require_ours(folder / kManifest, is_manifest);
  for (const char* extension : {".h", ".c"}) {
    require_ours(folder / (name + extension), [](const std::string& content) {
      return content.find(kBanner.substr(0, kBanner.size() - 1)) != std::string::npos;  // whatever ends its line
    });
  }
  if (!is_there(folder)) return;
  for (const std::string& file : {name + ".h", name + ".c", std::string(kManifest)}) {
    Destination(folder / file, in_use).check();
  }
}

void write_build(const Build& build, const fs::path& folder, const Paths& in_use) {
  check_folder(folder, build.name, in_use);
  const std::set<std::string> earlier = listed_binaries(folder);
  const std::map<std::string, std::string> binaries = binary_files_of(build);
  Files files(binaries.begin(), binaries.end());
  files.emplace_back(build.name + ".h", c_header_of(build));
  files.emplace_back(build.name + ".c", c_source_of(build));
  files.emplace_back(kManifest, manifest_of(build));  // last, so that all which it names is there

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
    if (!binaries.contains(path)) fs::remove(folder / path, gone);
  }
}

Paths files_of_build(const fs::path& folder) {
  Paths files{folder / kManifest};
  for (const std::string& path : listed_binaries(folder)) files.push_back(folder / path);
  return files;
}

}  // namespace qtune::aot
