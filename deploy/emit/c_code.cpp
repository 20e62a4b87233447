#include "deploy/emit/c_code.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstring>
#include <ranges>

#include "base/format.h"
#include "deploy/emit/tables.h"

namespace qtune::aot {
namespace {

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// A file of deploy/, with each line that includes another replaced by that one's text. Lines for our tools go.
std::string with_includes(std::string_view path) {
  constexpr std::string_view kInclude = "#include \"deploy/";
  const std::string_view text = std::ranges::find(embedded_c_files(), path, &SourceFile::path)->text;
  std::string joined;
  for (const auto part : std::views::split(text.substr(0, text.size() - 1), '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (line.starts_with(kInclude)) {
      joined += with_includes(line.substr(kInclude.size(), line.rfind('"') - kInclude.size())) + "\n";
    } else if (!line.starts_with("/* NOLINT") && !line.starts_with("/* clang-format")) {
      joined.append(line).append("\n");
    }
  }
  return replaced(joined, "\n\n\n", "\n\n");
}

}  // namespace

std::string fixed_part(std::string_view path, const std::string& name) {
  std::string upper = name;
  for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
  return replaced(replaced(with_includes(path), "kernels_", name + "_"), "KERNELS_", upper + "_");
}

std::string start_of_source(const std::string& name) {
  return text::format("{}#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n#include \"{}.h\"\n", kBanner, name);
}

/// Words compile several times faster than bytes, and are aligned as a loader needs. A string's length is limited.
std::string array_of(const std::string& name, std::string bytes) {
  bytes.resize(bytes.size() / 8 * 8 + 8);
  std::string array = text::format("static const uint64_t {}[] = {{", name);
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], 8);
    std::array<char, 16> digits{};
    array.append(at % 48 == 0 ? "\n0x" : "0x");
    array.append(digits.data(), std::to_chars(digits.begin(), digits.end(), word, 16).ptr).append(",");
  }
  return array + "\n};\n";
}

namespace {

std::string binaries_in_c(const Build& build) {
  std::string arrays;
  std::string rows;
  int index = 0;
  for (const Binary* binary : binaries_of(build)) {
    const std::string code = text::format("kCode{}", index);
    const std::string ptx = binary->ptx.empty() ? "NULL" : text::format("kPtx{}", index);
    arrays += array_of(code, binary->code) + (binary->ptx.empty() ? "" : array_of(ptx, binary->ptx));
    rows += text::format("      {{{}, {}, {}}},\n", code, binary->code.size(), ptx);
    ++index;
  }
  return text::format(R"(/* ---- Binaries ---- */

{}
static const struct binary* all_binaries(void) {{
  static const struct binary kBinaries[] = {{
{}  }};
  return kBinaries;
}}
)",
                      arrays, rows);
}

}  // namespace

std::string c_header_of(const Build& build) {
  return std::string(kBanner) + fixed_part("launcher/kernels.h", build.name);
}

std::string c_source_of(const Build& build) {
  const auto part = [&](std::string_view path) { return fixed_part(text::format("launcher/{}", path), build.name); };
  std::string source = start_of_source(build.name);
  for (const std::string& section :
       {part("loading.c"), part("tables.h"), tables_of(build), part("errors.c"), part("sizes.c"), part("operands.c"),
        part(build.device.target == Target::cuda ? "cuda.c" : "cpu.c"), part("module.c"), binaries_in_c(build)}) {
    source.append("\n").append(section);
  }
  return source;
}

}  // namespace qtune::aot
