#include "templates/program.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "runtime/hash.h"
#include "templates/arguments.h"
#include "templates/formula_code.h"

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

/// A formula's arithmetic on the kernel's target.
std::string_view reals_for(std::string_view kernel) {
  return kernel.starts_with("templates/cuda/") ? "templates/cuda/reals.cuh" : "templates/cpu/reals.inc";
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
std::string chain_of(const Workload& workload, Stage stage) {
  std::string classes;
  const auto add = [&](std::string_view name) { classes.append(classes.empty() ? "" : ", ").append(name); };
  for (const Step* step : workload.epilogue.steps) {
    if (step->stage == stage) add(step->kernel_class);
  }
  if (stage == Stage::value && !workload.formula.empty()) add("FormulaStep");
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
  add("kLinear", is_linear(product.epilogue) && product.formula.empty());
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
  const Workload& workload = constants.workload();
  Program program{.headers = headers_of(workload.epilogue.steps, kernel)};
  std::string& source = program.source;
  source = text::format("#include \"{}\"\n\nnamespace qtune {{\n{}\n{}}}\n\n", kPrelude,
                        ArgumentLayout(workload).declaration, constants.text());
  for (const std::string_view path : step_includes(workload.epilogue.steps)) {
    source += text::format("#include \"{}\"\n", path);
  }
  if (!workload.formula.empty()) {
    add_with_includes(reals_for(kernel), program.headers);
    source += text::format("#include \"{}\"\n\nnamespace qtune {{\n{}}}\n", reals_for(kernel),
                           formula_step_code(formula::parse(workload.formula)));
  }
  source +=
      text::format("\nnamespace qtune {{\nusing FactorSteps = {};\nusing ValueSteps = {};\n}}\n\n#include \"{}\"\n",
                   chain_of(workload, Stage::factor), chain_of(workload, Stage::value), kernel);
  return program;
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
  Program sources{std::to_string(kFormulaCodeRevision), headers_of(steps::kAll, kernel)};
  add_with_includes(reals_for(kernel), sources.headers);
  return text::format("{}-{:.12}", revision, hash_of(sources));
}

}  // namespace qtune
