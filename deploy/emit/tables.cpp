#include "deploy/emit/tables.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "deploy/library/sizes.h"
#include "tasks/key.h"
#include "base/format.h"

namespace qtune::aot {
namespace {

/// Any bytes at all. An octal escape ends after three digits, and a question mark could start a trigraph.
std::string literal_of(std::string_view bytes) {
  std::string literal = "\"";
  for (const unsigned char byte : bytes) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    literal += plain ? std::string(1, static_cast<char>(byte)) : text::format("\\{:03o}", byte);
  }
  return literal + '"';
}

constexpr std::array kSizeNames{"kBatch", "kHeads", "kM", "kN", "kK"};

const char* name_in_c(long long Arguments::* size) {
  const auto all = run_time_sizes(Op::batch_matmul);
  return kSizeNames.at(std::ranges::find(all, size, &RunTimeSize::member) - all.begin());
}

std::string in_c(const Extent& extent) {
  if (extent.tiles.empty()) return text::format("FIXED({})", extent.factor);
  std::string tiles;
  for (const auto& [size, tile, scale] : extent.tiles) {
    tiles += text::format(", {{{}, {}, {}}}", name_in_c(size), tile, scale);
  }
  return text::format("{{{}, {{{}}}}}", extent.factor, tiles.substr(2));
}

std::string in_c(const std::array<Extent, 3>& extents) {
  return text::format("{{{}, {}, {}}}", in_c(extents[0]), in_c(extents[1]), in_c(extents[2]));
}

/// A stride is proportional to some run-time sizes and independent of the others, so doubling each tells which. They
/// start at 2 because the stride along an axis of one is 0.
Extent stride_of(const Workload& workload, Strides Arguments::* tensor, long long Strides::* axis) {
  const auto stride_at = [&](const Arguments& sizes) { return arguments_of(resized(workload, sizes)).*tensor.*axis; };
  const Arguments twos{.batch = 2, .heads = 2, .m = 2, .n = 2, .k = 2};
  Extent extent{stride_at(twos)};
  for (const auto& [name, size] : run_time_sizes(op_of(workload))) {
    Arguments doubled = twos;
    doubled.*size = 4;
    if (stride_at(doubled) == stride_at(twos)) continue;
    extent.factor /= 2;
    extent.tiles.push_back({size, 1});
  }
  return extent;
}

std::string strides_in_c(const Workload& workload, Strides Arguments::* tensor) {
  return in_c({stride_of(workload, tensor, &Strides::batch), stride_of(workload, tensor, &Strides::head),
               stride_of(workload, tensor, &Strides::row)});
}

std::string element_bytes_in_c(const Workload& workload) {
  const Epilogue& epilogue = workload.epilogue;
  return text::format("{{{:d}, {:d}, {}, {}, {}, {}, {}}}", workload.a_zero != ZeroPoint::none,
                      workload.w_zero != ZeroPoint::none, workload.out == Type::s32 ? 0 : 4, epilogue.bias_i32 ? 4 : 0,
                      epilogue.bias_f32 ? 4 : 0, epilogue.residual ? bytes_of(*epilogue.residual) : 0,
                      bytes_of(workload.out));
}

std::string ranges_in_c(const Workload& workload) {
  const auto range = [](Type type) {
    return is_8bit(type) ? text::format("{{{}, {}}}", lowest_of(type), highest_of(type)) : "{0, 0}";
  };
  const Epilogue& epilogue = workload.epilogue;
  return text::format("{}, {}, {}", range(workload.out), range(epilogue.residual.value_or(Type::f32)),
                      range(epilogue.clamp ? workload.out : Type::f32));
}

class Table {
 public:
  explicit Table(std::string_view declaration)
      : text_(text::format("\nstatic const struct {}[] = {{\n", declaration)) {}

  /// Only for text of our own, such as a key.
  void comment(std::string_view about) { text_ += text::format("    /* {}: {} */\n", rows_, about); }

  void add(std::string_view row) {
    text_ += text::format("    {{{}}},\n", row);
    ++rows_;
  }

  int rows() const { return rows_; }
  std::string rows_since(int begin) const { return text::format("{{{}, {}}}", begin, rows_); }
  std::string text() const { return text_ + "};\n"; }

 private:
  std::string text_;
  int rows_ = 0;
};

class Tables {
 public:
  explicit Tables(const Build& build) : build_(build), binaries_(binaries_of(build)) {
    for (const Launcher& launcher : launchers_of(build)) {
      add_names(launcher);
      add_launcher(launcher);
    }
  }

  std::string text() const {
    const std::string head = text::format(R"(/* ---- Tables ---- */

static const char kDevice[] = {};
enum {{ kBinaryCount = {} }};
typedef char arguments_are_as_compiled[sizeof(struct arguments) == {} ? 1 : -1];
)",
                                          literal_of(name_of(build_.device)), binaries_.size(), sizeof(Arguments));
    const std::string isa = text::format("static const char kIsa[] = {};\n", literal_of(name_of(build_.device.isa)));
    return head + (build_.device.target == Target::cpu ? isa : "") + launchers_.text() + kernels_.text() +
           launches_.text() + limits_.text() + names_.text();
  }

 private:
  void add_names(const Launcher& launcher) {
    std::set<std::string> names;
    for (const Kernel* kernel : launcher) {
      names.insert(key_of(kernel->task.workload));
      names.insert(kernel->task.nodes.begin(), kernel->task.nodes.end());
    }
    for (const std::string& name : names) {
      // Cut short at a NUL, a name could pass for another's.
      if (name.find('\0') == std::string::npos) names_.add(text::format("{}, {}", literal_of(name), launchers_.rows()));
    }
  }

  void add_launcher(const Launcher& launcher) {
    const Workload& workload = launcher.front()->task.workload;
    const int first_kernel = kernels_.rows();
    std::map<std::pair<std::string, std::int64_t>, std::int64_t> offset_by_layout;
    std::int64_t packed_bytes = 0;
    for (const Kernel* kernel : launcher) {
      const std::int64_t bytes = kernel->plan.packed_bytes.of(arguments_of(kernel->task.workload));
      const auto [layout, is_new] =
          offset_by_layout.emplace(std::pair(kernel->plan.packed_layout, bytes), packed_bytes);
      if (is_new && workload.constant_weights) packed_bytes += round_up(bytes, 256);  // as cuMemAlloc aligns
      add_kernel(*kernel, layout->second, is_new);
    }
    const auto sizes = run_time_sizes(op_of(workload));
    launchers_.comment(key_of(workload));
    launchers_.add(text::format(
        "{}, {{{}, {} + 1}}, {:d}, {}, {}, {},\n     {},\n     {},\n     {}", kernels_.rows_since(first_kernel),
        name_in_c(sizes.front().member), name_in_c(sizes.back().member), workload.constant_weights, packed_bytes,
        element_bytes_in_c(workload), ranges_in_c(workload), strides_in_c(workload, &Arguments::a_stride),
        strides_in_c(workload, &Arguments::w_stride), strides_in_c(workload, &Arguments::out_stride)));
  }

  void add_kernel(const Kernel& kernel, std::int64_t packed_offset, bool packs) {
    const std::string key = key_of(kernel.task.workload);
    const int first_limit = limits_.rows();
    limits_.comment(key);
    for (const auto& [what, count, most] : limits_of(kernel.task.workload, kernel.plan, build_.device.target)) {
      limits_.add(text::format("{}, {}, {}", literal_of(what), in_c(count), most));
    }

    const int first_launch = launches_.rows();
    launches_.comment(key);
    if (packs) add_launches(kernel, "kPack", kernel.plan.pack);
    add_launches(kernel, "kRun", kernel.plan.run);

    const Arguments sizes = arguments_of(kernel.task.workload);
    kernels_.comment(name_of(kernel.answer.source));
    kernels_.add(text::format("{},\n     {},\n     {{{}, {}, {}, {}, {}}}, {}, {}, {}, {}, {}", literal_of(key),
                              literal_of(to_string(kernel.answer.schedule)), sizes.batch, sizes.heads, sizes.m, sizes.n,
                              sizes.k, packed_offset, in_c(kernel.plan.packed_bytes), in_c(kernel.plan.workspace_bytes),
                              limits_.rows_since(first_limit), launches_.rows_since(first_launch)));
  }

  void add_launches(const Kernel& kernel, std::string_view phase, const std::vector<Launch>& launches) {
    const auto binary = std::ranges::find(binaries_, kernel.binary.code, &Binary::code) - binaries_.begin();
    for (const auto& [symbol, grid, threads, shared_bytes] : launches) {
      launches_.add(
          text::format("{}, {}, {}, {}, {}, {}", phase, binary, literal_of(symbol), in_c(grid), threads, shared_bytes));
    }
  }

  const Build& build_;
  std::vector<const Binary*> binaries_;
  Table launchers_{text::format("{}_launcher kLaunchers", build_.name)};
  Table kernels_{"kernel kKernels"};
  Table launches_{"launch kLaunches"};
  Table limits_{"limit kLimits"};
  Table names_{"name kNames"};
};

}  // namespace

std::vector<const Binary*> binaries_of(const Build& build) {
  std::vector<const Binary*> binaries;
  for (const Kernel& kernel : build.kernels) {
    if (std::ranges::count(binaries, kernel.binary.code, &Binary::code) == 0) binaries.push_back(&kernel.binary);
  }
  return binaries;
}

std::string tables_of(const Build& build) { return Tables(build).text(); }

}  // namespace qtune::aot
