#include "deploy/whole/choose.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/format.h"
#include "db/best.h"
#include "deploy/whole/packing.h"
#include "tasks/key.h"

namespace qtune::whole {
namespace {

using aot::BuiltKernel;

/// Spaces with more combinations are sampled.
constexpr std::uint64_t kMostCombinations = 100'000;

TaskList list_of_tasks(std::span<const Recipe> recipes) {
  TaskList list;
  // Nodes that have one task at several sizes count in the first of those.
  std::map<std::pair<std::string, std::vector<std::string>>, const Recipe*> first_recipes;
  for (const Recipe& recipe : recipes) {
    for (const Invocation& call : recipe.calls) {
      const Recipe* const first =
          first_recipes.emplace(std::pair(key_of(call.workload), call.nodes), &recipe).first->second;
      if (first == &recipe) list.add({call.workload, 1, call.nodes});
    }
  }
  return list;
}

bool is_tuned(const BuiltKernel& kernel) {
  return kernel.answer.source == Source::exact || kernel.answer.source == Source::stale;
}

PackedForm form_of(const BuiltKernel& kernel) { return packed_form_of(kernel.task.workload, kernel.plan); }

/// The search, among one task's schedules, for one that packs as `leader` does.
struct Follower {
  const History& history;
  const aot::Build& build;
  const BuiltKernel& leader;
  const Workload& workload;

  bool agrees(const Schedule& schedule) const {
    const Registry& registry = history.registry();
    return !registry.why_invalid(workload, build.device, schedule) &&
           packed_form_of(workload, registry.make_plan(workload, build.device, schedule)) == form_of(leader);
  }

  std::optional<Answer> best_record() const {
    std::vector<Measurement> rows = history.measurements(workload, build.device);
    std::erase_if(rows, [&](const Measurement& row) { return !agrees(row.schedule); });
    const std::optional<Best> best = best_of(rows, {history.registry(), workload, build.device, build.compiler});
    if (!best) return std::nullopt;
    const Measurement& row = best->measurement;
    const std::optional<std::string> stale = why_stale(row, history.registry(), build.compiler);
    return Answer{stale ? Source::stale : Source::exact, stale.value_or(""), row.schedule, row.outcome.time_us,
                  row.outcome.binary_hash};
  }

  /// Of the leader's template, with the fewest knobs changed from the task's own choice.
  std::optional<Schedule> nearest_config(const Schedule& own) const {
    const Template& family = *history.registry().find_template(leader.answer.schedule.template_name);
    const std::vector<const Template*> usable = history.registry().templates_for(workload, build.device);
    if (std::ranges::count(usable, &family) == 0) return std::nullopt;
    const Config start = own.template_name == family.name ? own.config : family.default_config(workload, build.device);

    // A knob that changes to the leader's value has been seen to work, so that counts for less.
    const auto distance = [&](const Config& config) {
      int sum = 0;
      for (const auto& [knob, value] : config) {
        const auto leaders = leader.answer.schedule.config.find(knob);
        const bool is_leaders = leaders != leader.answer.schedule.config.end() && leaders->second == value;
        if (value != start.at(knob)) sum += is_leaders ? 2 : 3;
      }
      return sum;
    };
    const Space space = family.space(workload, build.device);
    const std::uint64_t step = (space.combinations() / kMostCombinations) | 1;
    std::multimap<int, Config> by_distance;
    if (agrees(leader.answer.schedule)) {
      by_distance.emplace(distance(leader.answer.schedule.config), leader.answer.schedule.config);
    }
    for (std::uint64_t index = 0; index < space.combinations(); index += step) {
      if (const std::optional<Config> config = space.at(index)) by_distance.emplace(distance(*config), *config);
    }
    for (const auto& [changes, config] : by_distance) {
      if (Schedule schedule{family.name, config}; agrees(schedule)) return schedule;
    }
    return std::nullopt;
  }
};

/// Whether the kernel now packs as the leader does.
bool follow(BuiltKernel& kernel, const BuiltKernel& leader, const History& history, const aot::Build& build) {
  const Follower follower{history, build, leader, kernel.task.workload};
  if (is_tuned(kernel)) {
    const std::optional<Answer> record = follower.best_record();
    if (!record) return false;
    kernel.answer = *record;
  } else {
    const std::optional<Schedule> schedule = follower.nearest_config(kernel.answer.schedule);
    if (!schedule) return false;
    kernel.answer.schedule = *schedule;
    kernel.answer.reason += "; changed to share the packed weights of " + key_of(leader.task.workload);
  }
  kernel.plan = history.registry().make_plan(kernel.task.workload, build.device, kernel.answer.schedule);
  return true;
}

/// For each kernel, the others that pack some of the same weights.
std::vector<std::set<std::size_t>> partners_of(const aot::Build& build, std::span<const Recipe> recipes) {
  std::map<std::string, std::size_t> position_by_key;
  for (const BuiltKernel& kernel : build.kernels)
    position_by_key.emplace(key_of(kernel.task.workload), position_by_key.size());
  std::map<PackedSource, std::set<std::size_t>> packers;
  for (const Recipe& recipe : recipes) {
    for (const Invocation& call : recipe.calls) {
      const std::optional<PackedSource> source = packed_source_of(recipe, call);
      if (source) packers[*source].insert(position_by_key.at(key_of(call.workload)));
    }
  }
  std::vector<std::set<std::size_t>> partners(build.kernels.size());
  for (const auto& [source, kernels] : packers) {
    for (const std::size_t kernel : kernels) partners[kernel].insert(kernels.begin(), kernels.end());
  }
  return partners;
}

/// Every kernel that is linked to `first` by a chain of partners. Each is taken out of `partners`.
std::vector<std::size_t> take_circle(std::vector<std::set<std::size_t>>& partners, std::size_t first) {
  std::set<std::size_t> circle;
  for (std::vector<std::size_t> waiting{first}; !waiting.empty();) {
    const std::set<std::size_t> found = std::exchange(partners[waiting.back()], {});
    waiting.pop_back();
    std::ranges::copy_if(found, std::back_inserter(waiting),
                         [&](std::size_t kernel) { return circle.insert(kernel).second; });
  }
  return {circle.begin(), circle.end()};
}

}  // namespace

aot::Build choose_kernels(const std::string& name, std::span<const Recipe> recipes, const History& history,
                          const Device& device, const std::string& compiler, const Feedback& feedback) {
  aot::Build build = aot::plan_build(name, list_of_tasks(recipes), history, device, compiler);
  std::vector<std::set<std::size_t>> partners = partners_of(build, recipes);
  for (std::size_t first = 0; first < partners.size(); ++first) {
    const std::vector<std::size_t> circle = take_circle(partners, first);
    if (circle.empty()) continue;
    const BuiltKernel& leader = build.kernels[std::ranges::max(circle, {}, [&](std::size_t member) {
      return std::pair(is_tuned(build.kernels[member]), macs(build.kernels[member].task.workload));
    })];
    for (const std::size_t member : circle) {
      BuiltKernel& kernel = build.kernels[member];
      if (form_of(kernel) == form_of(leader) || follow(kernel, leader, history, build)) continue;
      feedback.notice(text::format("{} has no {} that packs as {} does, so their weights are held twice",
                                   key_of(kernel.task.workload), is_tuned(kernel) ? "record" : "config",
                                   key_of(leader.task.workload)));
    }
  }
  return build;
}

}  // namespace qtune::whole
