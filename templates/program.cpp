#include "templates/program.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "runtime/hash.h"
#include "tasks/dimensions.h"
#include "base/format.h"

namespace qtune {
namespace {

constexpr std::string_view kPrelude = "templates/prelude.h";

std::string constant_name(std::string_view knob) {
  std::string name = "k";
  bool starts_word = true;
  for (const char letter : knob) {
    if (letter != '_') name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    starts_word = letter == '_';
  }
  return name;
}

std::string_view name_of(ZeroPoint kind) {
  if (kind == ZeroPoint::none) return "none";
  return kind == ZeroPoint::tensor ? "tensor" : "channel";
}

void add_with_includes(std::string_view path, std::vector<SourceFile>& files) {
  if (std::ranges::find(files, path, &SourceFile::path) != files.end()) return;
  const auto file = std::ranges::find(embedded_sources(), path, &SourceFile::path);
  if (file == embedded_sources().end()) throw std::logic_error(text::format("{} is not embedded", path));
  files.push_back(*file);
  constexpr std::string_view kInclude = "\n#include \"";
  for (std::size_t at = 0; (at = file->text.find(kInclude, at)) != std::string_view::npos;) {
    at += kInclude.size();
    add_with_includes(file->text.substr(at, file->text.find('"', at) - at), files);
  }
}

std::vector<SourceFile> headers_of(std::string_view kernel) {
  std::vector<SourceFile> files;
  add_with_includes(kPrelude, files);
  add_with_includes(kernel, files);
  return files;
}

}  // namespace

Constants::Constants(const Workload& workload, const Dense& product, const Config& config) {
  const Image out = output_image(workload);
  const Epilogue& epilogue = workload.epilogue;
  text_ = text::format("using AType = {};\nusing WType = {};\nusing OutType = {};\nusing ResidualType = {};\n",
                       name_of(workload.a), name_of(workload.w), name_of(workload.out),
                       name_of(epilogue.residual.value_or(Type::f32)));
  text_ += text::format("constexpr auto kWZero = ZeroPoint::{};\n", name_of(workload.w_zero));
  add("kAZero", workload.a_zero != ZeroPoint::none);
  add("kN", product.n);
  add("kK", product.k);
  add("kRunTimeSizes", op_of(workload) == Op::batch_matmul);
  add("kWeightsKN", workload.w_layout == WeightLayout::kn);
  add("kOutChannels", out.channels);
  add("kOutPixels", out.pixels());
  add("kOutBlock", out.block);
  add("kBiasI32", epilogue.bias_i32);
  add("kBiasF32", epilogue.bias_f32);
  add("kResidual", epilogue.residual.has_value());
  add("kClamp", epilogue.clamp);
  for (const auto& [knob, value] : config) add(constant_name(knob), value);
}

void Constants::add(std::string_view name, bool value) {
  text_ += text::format("constexpr bool {} = {};\n", name, value);
}

void Constants::add(std::string_view name, std::int64_t value) {
  text_ += text::format("constexpr {} {} = {};\n", std::in_range<int>(value) ? "s32" : "s64", name, value);
}

void Constants::add_struct(std::string_view name,
                           std::initializer_list<std::pair<std::string_view, std::int64_t>> members) {
  text_ += text::format("struct {} {{\n", name);
  for (const auto& [member, value] : members) {
    text_ += "  static ";
    add(member, value);
  }
  text_ += "};\n";
}

Program make_program(const Constants& constants, std::string_view kernel) {
  return {text::format("#include \"{}\"\n\nnamespace qtune {{\n{}}}\n\n#include \"{}\"\n", kPrelude, constants.text(),
                       kernel),
          headers_of(kernel)};
}

std::string version_of(int revision, std::string_view kernel) {
  return text::format("{}-{:.12}", revision, hash_of(Program{.headers = headers_of(kernel)}));
}

}  // namespace qtune
