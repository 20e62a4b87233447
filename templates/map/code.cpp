#include "templates/map/code.h"

#include <functional>
#include <numeric>

#include "base/format.h"
#include "tasks/formula/vocabulary.h"
#include "templates/formula_code.h"

namespace qtune {
namespace {

using formula::Address;
using formula::Op;
using formula::Value;
using formula::ValueId;

constexpr std::int64_t kLargestMultiple = 16;

/// Where a value is computed: once for a row, or at the point `e` of a pass's group.
struct Scope {
  const char* group;
  const char* point;
};
constexpr Scope kOfRow{"head", "0"};
constexpr Scope kOfPoint{"group", "e"};

class CodeWriter {
 public:
  CodeWriter(const MapAnalysis& map, const MapStyle& style) : map_(map), formula_(map.formula()), style_(style) {}

  std::string write() {
    code_ = "template <class Row>\nQTUNE_ALWAYS_INLINE void compute_row(const Arguments& args, const Row& row) {\n";
    line(1, "const auto head = row.head();");
    write_indices();
    const std::vector<MapPass> passes = passes_of(map_, style_);
    for (int stage = 0; stage <= map_.last_stage(); ++stage) {
      write_row_values(stage);
      for (const MapPass& pass : passes) {
        if (pass.stage == stage) write_pass(pass);
      }
    }
    write_row_results();
    return code_ + "}\n";
  }

 private:
  template <class... Values>
  void line(int depth, std::format_string<const Values&...> pattern, const Values&... values) {
    code_.append(2 * static_cast<std::size_t>(depth), ' ').append(text::format(pattern, values...)).append("\n");
  }

  std::string type_of(ValueId id) const { return variable_type_of(formula_.values[id]); }

  void write_indices() {
    line(1, "const Offset i{} = 0;", map_.last_loop());
    std::int64_t inner_rows = 1;
    for (int loop = map_.last_loop() - 1; loop >= 0; --loop) {
      const int step = loop == style_.lane_loop ? style_.lanes : 1;
      const std::int64_t steps = ceil_div(map_.shape()[loop], step);
      const std::string wrapped = loop == 0 ? "" : text::format(" % {}", steps);
      line(1, "const Offset i{} = row.number / {}{} * {};", loop, inner_rows, wrapped, step);
      inner_rows *= steps;
    }
  }

  void write_row_values(int stage) {
    for (ValueId id = 0; id < std::ssize(formula_.values); ++id) {
      if (map_.varies_in_row(id) || map_.stage_of(id) != stage) continue;
      line(1, "const {} {} = {};", type_of(id), variable_of(id), expression(id, kOfRow));
    }
  }

  void write_row_results() {
    for (int i = 0; i < std::ssize(formula_.stores); ++i) {
      const ValueId id = formula_.stores[i].value;
      if (map_.stride_of(formula_.stores[i].address, map_.last_loop()) != 0) continue;
      line(1, "if (row.leads) {{");
      write_store(i, kOfRow, text::format("Values<{}, 1>{{{{{}}}}}", type_of(id), variable_of(id)));
      line(1, "}}");
    }
    if (formula_.fault && !map_.varies_in_row(*formula_.fault)) {
      line(1, "raise_if(head, {}, args.fault);", variable_of(*formula_.fault));
    }
  }

  void write_pass(const MapPass& pass) {
    std::string totals;
    for (const ValueId id : pass.reductions) {
      line(1, "Total<Reduction::{}, {}> total{};", formula::function_of(formula_.values[id].op)->name, type_of(id), id);
      totals += text::format(", total{}", id);
    }
    for (const ValueId id : pass.kept) line(1, "Values<{}, kSlots> kept{};", type_of(id), id);
    line(1, "row.for_each_group(QTUNE_PASS(group) {{");
    line(2, "constexpr int kCount = decltype(group)::kCount;");
    line(2, "const Offset i{} = group.first;", map_.last_loop());
    for (const ValueId id : pass.computed) {
      if (is_direct_load(id)) line(2, "const auto loaded{} = {};", id, load_call(formula_.values[id], kOfPoint));
    }
    for (const int i : pass.stores) line(2, "Values<{}, kCount> stored{};", type_of(formula_.stores[i].value), i);
    write_points(pass);
    for (const int i : pass.stores) write_store(i, kOfPoint, text::format("stored{}", i));
    line(1, "}}{});", totals);
  }

  void write_points(const MapPass& pass) {
    line(2, "QTUNE_UNROLL");
    line(2, "for (int e = 0; e < kCount; ++e) {{");
    for (const ValueId id : pass.recalled) {
      line(3, "const {} {} = kept{}[group.slot + e];", type_of(id), variable_of(id), id);
    }
    for (const ValueId id : pass.computed) {
      const std::string value = is_direct_load(id) ? text::format("loaded{}[e]", id) : expression(id, kOfPoint);
      line(3, "const {} {} = {};", type_of(id), variable_of(id), value);
    }
    for (const ValueId id : pass.kept) line(3, "kept{}[group.slot + e] = {};", id, variable_of(id));
    for (const ValueId id : pass.reductions) {
      line(3, "total{}.add(group, e, {});", id, variable_of(formula_.values[id].arguments[0]));
    }
    for (const int i : pass.stores) line(3, "stored{}[e] = {};", i, variable_of(formula_.stores[i].value));
    if (pass.raises_fault) line(3, "raise_if(group, {}, args.fault);", variable_of(*formula_.fault));
    line(2, "}}");
  }

  /// Along a loop that the address lacks, only the first point stores.
  void write_store(int position, Scope scope, const std::string& values) {
    const Address& address = formula_.stores[position].address;
    std::string condition;
    for (int loop = 0; loop < map_.last_loop(); ++loop) {
      if (map_.stride_of(address, loop) == 0) condition += text::format("if (i{} == 0) ", loop);
    }
    line(2, "{}store_group({}, {}, args.y{} + ({}), {});", condition, scope.group, walk_of(address), position,
         first_offset(address), values);
  }

  bool is_direct_load(ValueId id) const {
    return formula_.values[id].op == Op::load && !is_gathered(map_, formula_.values[id].address, style_);
  }

  std::string expression(ValueId id, Scope scope) const {
    const Value& value = formula_.values[id];
    if (value.op == Op::scalar) return text::format("math::splat(args.c{})", value.position);
    if (formula::is_reduction(value.op)) return text::format("total{}.result()", id);
    if (value.op == Op::index) return each_offset({.terms = {{id, 1}}}, scope);
    if (value.op != Op::load) return expression_of(formula_, id);
    if (is_direct_load(id)) return load_call(value, scope) + "[0]";
    return text::format("gather(args.x{}, {})", value.position, each_offset(value.address, scope));
  }

  std::string load_call(const Value& load, Scope scope) const {
    return text::format("load_group({}, {}, args.x{} + ({}))", scope.group, walk_of(load.address), load.position,
                        first_offset(load.address));
  }

  /// Of a group's first element. Any computed term is the same for all of the group.
  std::string first_offset(const Address& address) const {
    std::string sum = std::to_string(address.offset);
    for (const auto& [id, stride] : address.terms) {
      const Value& term = formula_.values[id];
      sum += term.op == Op::index ? text::format(" + {} * i{}", stride, term.position)
                                  : text::format(" + {} * first_lane({})", stride, variable_of(id));
    }
    return sum;
  }

  /// As a Whole.
  std::string each_offset(const Address& address, Scope scope) const {
    const auto is_index = [&](const Address::Term& term) { return formula_.values[term.value].op == Op::index; };
    Address of_indices = address;
    std::erase_if(of_indices.terms, std::not_fn(is_index));
    std::string sum = text::format("offsets({}, {}, {}, {})", scope.group, walk_of(of_indices),
                                   first_offset(of_indices), scope.point);
    for (const Address::Term& term : address.terms) {
      if (!is_index(term)) sum += text::format(" + {} * {}", term.stride, variable_of(term.value));
    }
    return sum;
  }

  std::string walk_of(const Address& address) const {
    std::int64_t multiple = std::gcd(kLargestMultiple, address.offset);
    for (const auto& [id, stride] : address.terms) {
      if (!map_.varies_in_row(id)) multiple = std::gcd(multiple, stride);
    }
    return text::format("Walk<{}, {}, {}>{{}}", style_.lane_loop ? map_.stride_of(address, *style_.lane_loop) : 0,
                        map_.stride_of(address, map_.last_loop()), multiple);
  }

  const MapAnalysis& map_;
  const formula::Formula& formula_;
  MapStyle style_;
  std::string code_;
};

}  // namespace

std::string map_code(const MapAnalysis& map, const MapStyle& style) { return CodeWriter(map, style).write(); }

void add_map_constants(const MapAnalysis& map, Constants& constants) {
  constants.add("kRowLength", map.row_length());
  constants.add("kSumSegment", kSumSegment);
  constants.add("kPartialSums", kPartialSums);
}

}  // namespace qtune
