#include "templates/program.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "runtime/hash.h"
#include "templates/arguments.h"

namespace qtune {
namespace {

constexpr std::string_view kPrelude = "templates/prelude.h";
constexpr std::string_view kEpilogue = "templates/epilogue.inc";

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

/// A program includes these in turn, after the prelude and its constants.
std::vector<std::string_view> step_includes(std::span<const Step* const> steps) {
  std::vector<std::string_view> paths{kEpilogue};
  for (const Step* step : steps) {
    if (!step->kernel_path.empty()) paths.push_back(step->kernel_path);
  }
  return paths;
}

std::vector<SourceFile> headers_of(std::span<const Step* const> steps, std::string_view kernel) {
  std::vector<SourceFile> files;
  add_with_includes(kPrelude, files);
  for (const std::string_view path : step_includes(steps)) add_with_includes(path, files);
  add_with_includes(kernel, files);
  return files;
}

/// As in "Chain<Residual, Gelu>".
std::string chain_of(const Epilogue& epilogue, Stage stage) {
  std::string classes;
  for (const Step* step : epilogue.steps) {
    if (step->stage == stage) classes.append(classes.empty() ? "" : ", ").append(step->kernel_class);
  }
  return text::format("Chain<{}>", classes);
}

}  // namespace

Constants::Constants(const Product& product, const Dense& gemm, const Config& config)
    : workload_(workload_of(product)) {
  const Image out = output_image(product);
  text_ = text::format("using AType = {};\nusing WType = {};\nusing OutType = {};\n", name_of(product.a),
                       name_of(product.w), name_of(product.out));
  text_ += text::format("constexpr auto kWZero = ZeroPoint::{};\n", name_of(product.w_zero));
  add("kAZero", product.a_zero != ZeroPoint::none);
  add("kN", gemm.n);
  add("kK", gemm.k);
  add("kRunTimeSizes", product.is<BatchMatmul>());
  add("kImages", product.is<Convolution>());
  add("kWeightsKN", product.w_layout == WeightLayout::kn);
  add("kOutChannels", out.channels);
  add("kOutPixels", out.pixels());
  add("kOutBlock", out.block);
  add("kLinear", is_linear(product.epilogue));
  for (const Step* step : workload_.op->steps) {
    if (step->kernel_class.empty()) add(constant_name(step->name), product.epilogue.has(*step));
  }
  for (const auto& [knob, value] : config) add(constant_name(knob), value);
}

Constants::Constants(Workload workload, const Config& config) : workload_(std::move(workload)) {
  for (const auto& [knob, value] : config) add(constant_name(knob), value);
}

void Constants::add_type(std::string_view name, Type type) {
  text_ += text::format("using {} = {};\n", name, name_of(type));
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
  const Epilogue& epilogue = constants.workload().epilogue;
  std::string source = text::format("#include \"{}\"\n\nnamespace qtune {{\n{}\n{}}}\n\n", kPrelude,
                                    ArgumentLayout(constants.workload()).declaration, constants.text());
  for (const std::string_view path : step_includes(epilogue.steps)) source += text::format("#include \"{}\"\n", path);
  source +=
      text::format("\nnamespace qtune {{\nusing FactorSteps = {};\nusing ValueSteps = {};\n}}\n\n#include \"{}\"\n",
                   chain_of(epilogue, Stage::factor), chain_of(epilogue, Stage::value), kernel);
  return {source, headers_of(epilogue.steps, kernel)};
}

Program make_program(const Constants& constants, std::string_view before, std::string_view generated,
                     std::string_view kernel) {
  Program program;
  program.source = text::format(
      "#include \"{}\"\n\nnamespace qtune {{\n{}\n{}}}\n\n#include \"{}\"\n\nnamespace qtune {{\n{}}}\n\n#include "
      "\"{}\"\n",
      kPrelude, ArgumentLayout(constants.workload()).declaration, constants.text(), before, generated, kernel);
  for (const std::string_view path : {kPrelude, before, kernel}) add_with_includes(path, program.headers);
  return program;
}

std::string version_of(int revision, std::string_view kernel) {
  return text::format("{}-{:.12}", revision, hash_of(Program{.headers = headers_of(steps::kAll, kernel)}));
}

}  // namespace qtune
