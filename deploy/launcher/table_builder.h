// From workloads and plans to the launcher's tables.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/plan.h"
#include "tasks/operator.h"

namespace qtune {

namespace c {
#include "deploy/launcher/tables.h"
}

struct PlannedKernel {
  const Workload& workload;
  const Plan& plan;
  std::string schedule;
  int binary = 0;  // its position among a build's
};

class TableBuilder {
 public:
  explicit TableBuilder(Target target) : target_(target) {}
  TableBuilder(const TableBuilder&) = delete;  // the rows point at its strings
  TableBuilder& operator=(const TableBuilder&) = delete;

  /// The kernels differ only in their run-time sizes, and are in ascending order of those.
  void add_launcher(std::span<const PlannedKernel> planned);

  /// Valid until the next launcher is added.
  c::tables tables() const;

  std::vector<c::term> terms;
  std::vector<c::size> sizes;
  std::vector<c::operand> operands;
  std::vector<c::limit> limits;
  std::vector<c::launch> launches;
  std::vector<c::kernel> kernels;
  std::vector<c::kernels_launcher> launchers;
  std::map<int, std::string> formula_texts;  // by the row of each one's first term

 private:
  using Offsets = std::map<std::string, int>;

  const char* keep(std::string_view text) { return strings_.emplace_back(text).c_str(); }
  int add_formula(const Expr& formula);
  void add_sizes(const Workload& workload, const Offsets& offsets, c::kernels_launcher& launcher);
  void add_operand(const Operand& operand, const Offsets& offsets);
  c::rows add_limits(const PlannedKernel& kernel);
  c::rows add_launches(std::span<const Launch> phase, int binary);

  Target target_;
  std::deque<std::string> strings_;
  std::vector<std::string_view> size_names_;  // of the launcher that is being added
  std::map<std::string, int> formula_rows_;   // likewise
};

}  // namespace qtune
