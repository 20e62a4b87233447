#include "deploy/whole/weights_plan.h"

#include <algorithm>
#include <set>

namespace qtune::whole {
namespace {

using Contents = std::shared_ptr<const std::string>;

/// One packed copy of some weights.
struct PackedCopy {
  const Recipe* recipe;                  // of the first call, which packs it
  std::vector<const Invocation*> calls;  // that read it
  std::int64_t bytes;
};

/// The copies that are made from the same raw weights, which are therefore read once.
struct PackingGroup {
  std::vector<Contents> raw;
  std::vector<PackedCopy> copies;

  std::size_t raw_bytes() const {
    std::size_t bytes = 0;
    for (const Contents& contents : raw) bytes += contents->size();
    return bytes;
  }
};

/// All that the recipes need, each in order of first use, so that a build does not depend on any address.
class Inventory {
 public:
  void add(const Recipe& recipe, const Invocation& call, const LinkedKernel& kernel) {
    const std::optional<PackedSource> source = packed_source_of(recipe, call);
    std::vector<Contents> raw;
    for (const Operand& operand : kernel.operands) {
      if (operand.role == Role::scalar) continue;
      const Buffer& buffer = recipe.buffers.at(call.tensors.at(std::string(operand.name)).buffer);
      if (buffer.kind != Buffer::Kind::constant) continue;
      if (source && (operand.role == Role::weights || operand.role == Role::constant))
        read_by_packing.insert(buffer.contents);
      if (operand.role == Role::weights) {
        raw.push_back(buffer.contents);
      } else if (read_by_runs_.insert(buffer.contents).second) {
        residents.push_back(buffer.contents);
      }
    }
    if (source) add_copy(recipe, call, *source, packed_form_of(call.workload, kernel.launcher.plan()), raw);
  }

  std::vector<Contents> residents;  // constants that runs read
  std::set<Contents> read_by_packing;
  std::vector<PackingGroup> groups;

 private:
  void add_copy(const Recipe& recipe, const Invocation& call, const PackedSource& source, const PackedForm& form,
                const std::vector<Contents>& raw) {
    const auto [group, is_new_group] = group_by_raw_.emplace(raw, groups.size());
    if (is_new_group) groups.push_back({raw});
    std::vector<PackedCopy>& copies = groups[group->second].copies;
    const auto [copy, is_new_copy] = copy_in_group_.emplace(std::pair(source, form), copies.size());
    if (is_new_copy) copies.push_back({&recipe, {}, form.bytes});
    copies[copy->second].calls.push_back(&call);
  }

  std::set<Contents> read_by_runs_;
  std::map<std::vector<Contents>, std::size_t> group_by_raw_;
  std::map<std::pair<PackedSource, PackedForm>, std::size_t> copy_in_group_;
};

/// Fills the weights' memory from left to right.
class Filler {
 public:
  Filler(CallBinder& binder, ImageWriter& writer) : binder_(binder), writer_(writer) {}

  void add_constants(std::span<const Contents> constants) {
    const std::int64_t begin = end_;
    for (const Contents& contents : constants) {
      plan_.constant_offsets[contents.get()] = end_;
      end_ += plan_.file.add(contents);
    }
    add_step({.offset = begin, .bytes = end_ - begin});
  }

  void add_group(const PackingGroup& group) {
    for (const PackedCopy& copy : group.copies) {
      for (const Invocation* call : copy.calls) plan_.packed_offsets[call] = end_;
      end_ += round_up(copy.bytes, c::kPlaceAlignment);
    }
    std::map<const std::string*, std::int64_t> passing_offsets;
    std::int64_t raw_bytes = 0;
    for (const Contents& raw : group.raw) {
      if (plan_.constant_offsets.contains(raw.get())) continue;  // runs read it too, as with a tied embedding
      passing_offsets[raw.get()] = end_ + raw_bytes;
      raw_bytes += plan_.file.add(raw);
    }

    std::vector<c::image_call> calls;
    for (const PackedCopy& copy : group.copies) {
      const auto of_buffer = [&](BufferId buffer) {
        const std::string* const contents = copy.recipe->buffers[buffer].contents.get();
        const auto& offsets = passing_offsets.contains(contents) ? passing_offsets : plan_.constant_offsets;
        return Relocatable{c::kWeightsBase, offsets.at(contents)};
      };
      const Invocation* const packer = copy.calls.front();
      calls.push_back(
          binder_.bind(*packer, KERNELS_PACK, {of_buffer, {c::kWeightsBase, plan_.packed_offsets[packer]}}));
    }
    add_step({end_, raw_bytes, writer_.add_rows(calls)});
  }

  WeightsPlan finish() && { return std::move(plan_); }

 private:
  void add_step(const c::image_load_step& step) {
    plan_.load_steps.push_back(step);
    plan_.bytes = std::max(plan_.bytes, step.offset + step.bytes);
  }

  CallBinder& binder_;
  ImageWriter& writer_;
  WeightsPlan plan_{.bytes = c::kPlaceAlignment};  // a device allocates nothing less
  std::int64_t end_ = 0;
};

}  // namespace

WeightsPlan plan_weights(std::span<const Recipe> recipes, CallBinder& binder, ImageWriter& writer) {
  Inventory inventory;
  for (const Recipe& recipe : recipes) {
    for (const Invocation& call : recipe.calls) inventory.add(recipe, call, binder.kernel_of(call));
  }
  const auto is_early = [&](const Contents& contents) { return inventory.read_by_packing.contains(contents); };
  const auto late = std::ranges::stable_partition(inventory.residents, is_early);
  std::ranges::stable_sort(inventory.groups, std::greater(), &PackingGroup::raw_bytes);

  Filler filler(binder, writer);
  filler.add_constants({inventory.residents.begin(), late.begin()});
  for (const PackingGroup& group : inventory.groups) filler.add_group(group);
  filler.add_constants(late);
  return std::move(filler).finish();
}

}  // namespace qtune::whole
