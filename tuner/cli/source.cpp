#include "tuner/cli/source.h"

#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <ranges>
#include <stdexcept>

#include "tasks/key.h"
#include "tasks/onnx/extract.h"
#include "tasks/tasks_file.h"
#include "text/format.h"
#include "tuner/cli/output.h"

namespace qtune::cli {
namespace {

using Bindings = std::map<std::string, std::vector<std::int64_t>>;

Bindings parse_bindings(const std::vector<std::string>& texts, char separator, std::string_view example) {
  Bindings bindings;
  for (const std::string& text : texts) {
    const auto complaint = [&](std::string_view cause) {
      return std::invalid_argument(text::format("'{}' {}; write it as in {}", text, cause, example));
    };
    const std::size_t equals = text.rfind('=');  // a name may hold one too
    if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) throw complaint("is not NAME=SIZES");
    std::vector<std::int64_t>& sizes = bindings[text.substr(0, equals)];
    if (!sizes.empty()) throw complaint("names what was already given");
    for (const auto part : std::views::split(std::string_view(text).substr(equals + 1), separator)) {
      std::int64_t& size = sizes.emplace_back();
      const auto [end, error] = std::from_chars(part.begin(), part.end(), size);
      if (error != std::errc{} || end != part.end() || size < 1) throw complaint("has a size that is not 1 or more");
    }
  }
  return bindings;
}

/// No model starts with a brace, so a tasks file needs no particular name.
bool is_tasks_file(const std::filesystem::path& path) {
  std::error_code ignored;
  char first = 0;
  if (std::filesystem::is_regular_file(path, ignored)) std::ifstream(path) >> first;
  return first == '{' || path.extension() == ".json";
}

}  // namespace

TaskList load_tasks(const SourceOptions& source) {
  if (source.path.empty() == source.keys.empty()) {
    throw std::invalid_argument("give one source of tasks: an ONNX model, a tasks file, or --task KEY");
  }
  const ShapeOptions shapes{parse_bindings(source.dims, ',', "--dim sequence=128,384"),
                            parse_bindings(source.inputs, 'x', "--input image=1x3x224x224")};
  if (!source.path.empty() && !is_tasks_file(source.path)) {
    Extraction extraction = extract_tasks(source.path, shapes);
    for (const std::string& text : extraction.notices) tell(text);
    return std::move(extraction.tasks);
  }
  if (!shapes.dims.empty() || !shapes.inputs.empty()) {
    throw std::invalid_argument("these tasks have their shapes already; leave out --dim and --input");
  }
  if (!source.path.empty()) return read_tasks_file(source.path);
  TaskList tasks;
  for (const std::string& key : source.keys) tasks.add({parse_key(key)});
  return tasks;
}

}  // namespace qtune::cli
