#include "graph/whole/schedule.h"

#include <algorithm>
#include <ranges>

#include "graph/whole/map_writer.h"
#include "tasks/operator.h"

namespace qtune::whole {
namespace {

/// A longer chain of primitives is cut, so that no recursion goes deep.
constexpr int kMostDepth = 128;

std::int64_t bytes_of(Ref tensor) { return tensor->elements() * bytes_of(tensor->type); }

/// A cheap primitive is computed again for each of its readers, so those all read its inputs.
std::vector<int> count_uses(const Flow& flow, const std::vector<Ref>& outputs) {
  std::vector<int> uses(flow.primitives().size());
  for (const Ref output : outputs) ++uses[output->id];
  for (const Primitive& primitive : std::views::reverse(flow.primitives())) {
    const int weight = std::min(uses[primitive.id], is_cheap(&primitive) ? 2 : 1);
    for (const Ref input : std::set(primitive.inputs.begin(), primitive.inputs.end())) uses[input->id] += weight;
  }
  return uses;
}

/// What a reader asks of a tensor's place.
enum class Wanted {
  plain,  // in order, without gaps
  runs,   // [batch][heads][rows][length], with any strides that leave the last axis contiguous
};

bool suits(const std::optional<Location>& location, Ref tensor, Wanted wanted) {
  if (!location) return false;
  if (wanted == Wanted::plain) return location->walk == in_order(tensor->elements());
  const auto strides = strides_of(location->walk, tensor->shape);
  return strides && std::ranges::min(*strides) >= 0 && (strides->back() == 1 || tensor->shape.back() == 1);
}

class Scheduler {
 public:
  Scheduler(const Flow& flow, const std::vector<Ref>& outputs)
      : result_{.locations = Locations(flow)}, uses_(count_uses(flow, outputs)) {
    for (const Primitive& primitive : flow.primitives()) {
      if (primitive.form != Form::input) continue;
      result_.inputs.push_back(give_buffer(&primitive, Buffer::Kind::input, primitive.order));
    }
    std::vector<int> depths(uses_.size());
    for (const Primitive& primitive : flow.primitives()) {
      if (uses_[primitive.id] == 0) continue;
      if (primitive.form == Form::constant) add_constant(&primitive);
      if (primitive.form == Form::call) add_call(&primitive);
      for (const Ref input : primitive.inputs) {
        if (!locations_.is_stored(input)) depths[primitive.id] = std::max(depths[primitive.id], depths[input->id] + 1);
      }
      if (depths[primitive.id] < kMostDepth) continue;
      // A part of the chain may have been stored since it was measured.
      std::map<Ref, int> measured;
      depths[primitive.id] = depth_of(&primitive, measured);
      if (depths[primitive.id] >= kMostDepth / 2) store(&primitive);
    }
    for (const Ref output : outputs) add_output(output);
  }

  Scheduled result() && { return std::move(result_); }

 private:
  /// The longest chain from the tensor to those in memory.
  int depth_of(Ref tensor, std::map<Ref, int>& measured) const {
    if (const auto known = measured.find(tensor); known != measured.end()) return known->second;
    int depth = 0;
    for (const Ref input : tensor->inputs) {
      if (!locations_.is_stored(input)) depth = std::max(depth, depth_of(input, measured) + 1);
    }
    return measured[tensor] = depth;
  }

  BufferId give_buffer(Ref tensor, Buffer::Kind kind, const Extents& order) {
    const BufferId buffer = agenda_.add_buffer(kind, bytes_of(tensor));
    if (!locations_.is_stored(tensor)) locations_.set(tensor, buffer, order);
    return buffer;
  }

  void add_constant(Ref tensor) {
    const BufferId buffer = give_buffer(tensor, Buffer::Kind::constant, tensor->order);
    agenda_.buffers[buffer].contents = {tensor->constant, &tensor->constant->array.bytes};
  }

  /// Runs a map's reference, and makes constants of what it stores. One that fails is left for a run to report.
  bool fold(const Job& map) {
    const auto is_constant = [&](BufferId buffer) { return agenda_.buffers[buffer].contents != nullptr; };
    if (!std::ranges::all_of(map.reads(), is_constant)) return false;
    Invocation call = invocation_of(map, agenda_);
    for (const Operand& operand : operands_of(call.workload)) {
      if (operand.role == Role::scalar || operand.role == Role::output) continue;
      const std::string_view bytes = agenda_.contents(call.tensors.at(std::string(operand.name)))
                                         .substr(0, runs_at(operand.shape, {}).elements() * bytes_of(operand.type));
      call.scalars.set(std::string(operand.name), Bytes(bytes.begin(), bytes.end()));
    }
    const Bytes results = reference(call.workload, call.scalars);
    if (map.draft.formula.fault && results[results.size() - sizeof(std::int32_t)] != 0) return false;
    auto next = results.begin();
    for (const BufferId id : map.stores) {
      Buffer& buffer = agenda_.buffers[id];
      buffer.kind = Buffer::Kind::constant;
      buffer.contents = std::make_shared<const std::string>(next, next + buffer.bytes);
      next += buffer.bytes;
    }
    return true;
  }

  /// Gives a new buffer that holds the tensor in that order.
  BufferId add_map(Ref tensor, const Extents& order, Buffer::Kind kind = Buffer::Kind::inner) {
    auto written = write_map(tensor, order, agenda_, locations_, uses_);
    while (const Ref* const first = std::get_if<Ref>(&written)) {
      store(*first);
      written = write_map(tensor, order, agenda_, locations_, uses_);
    }
    auto& [job, stored] = std::get<WrittenMap>(written);
    job.stores.push_back(give_buffer(tensor, kind, order));
    for (const Ref other : stored | std::views::drop(1)) {
      job.stores.push_back(give_buffer(other, Buffer::Kind::inner, other->order));
    }
    if (job.nodes.empty()) job.nodes.insert(tensor->nodes.begin(), tensor->nodes.end());  // it only copies
    tidy_map(job);
    const BufferId buffer = job.stores.front();
    if (kind == Buffer::Kind::output || !fold(job)) agenda_.jobs.push_back(std::move(job));
    return buffer;
  }

  void store(Ref tensor) {
    if (!locations_.is_stored(tensor)) add_map(tensor, tensor->order);
  }

  /// Weights are often transposed, and a plain copy does that faster than a map's reference.
  BufferId add_copy(Ref tensor) {
    const auto location = locations_.find(tensor);
    if (!location || !agenda_.buffers[location->buffer].contents) return add_map(tensor, plain_order(tensor->rank()));
    const int width = bytes_of(tensor->type);
    const char* const first = agenda_.contents({location->buffer, location->offset * width}).data();
    return agenda_.add_constant(gather(first, width, location->walk));
  }

  /// Where the tensor lies once its base is stored, if that suits the reader.
  std::optional<Location> in_place(Ref tensor, Wanted wanted) {
    if (!suits(locations_.foresee(tensor), tensor, wanted)) return std::nullopt;
    if (!locations_.find(tensor)) store(base_of(tensor));
    const auto location = locations_.find(tensor);
    return suits(location, tensor, wanted) ? location : std::nullopt;
  }

  Binding bind(Ref tensor, Wanted wanted) {
    std::optional<Location> location = in_place(tensor, wanted);
    if (!location) {
      if (!copies_.contains(tensor)) copies_[tensor] = add_copy(tensor);
      location = {copies_[tensor], 0, in_order(tensor->elements())};
    }
    Binding binding{location->buffer, location->offset * bytes_of(tensor->type)};
    if (wanted == Wanted::runs) {
      const Extents strides = *strides_of(location->walk, tensor->shape);
      binding.strides = {strides[0], strides[1], strides[2]};
    }
    return binding;
  }

  void add_call(Ref tensor) {
    Job job{.call = {.workload = tensor->workload, .scalars = tensor->scalars},
            .nodes = {tensor->nodes.begin(), tensor->nodes.end()}};
    const std::vector<Operand> operands = operands_of(tensor->workload);
    const auto wanted_by = [&](std::string_view name) {
      return std::ranges::find(operands, name, &Operand::name)->is_strided ? Wanted::runs : Wanted::plain;
    };
    for (std::size_t i = 0; i < tensor->inputs.size(); ++i) {
      job.call.tensors[tensor->operands[i]] = bind(tensor->inputs[i], wanted_by(tensor->operands[i]));
    }
    give_buffer(tensor, Buffer::Kind::inner, tensor->order);
    job.call.tensors["out"] = bind(tensor, wanted_by("out"));
    agenda_.jobs.push_back(std::move(job));
  }

  /// A buffer that holds just this output becomes the caller's. Any other is copied.
  void add_output(Ref tensor) {
    const bool is_whole = base_of(tensor)->elements() == tensor->elements() && !tensor->is_constant;
    const auto location = is_whole ? in_place(tensor, Wanted::plain) : std::nullopt;
    if (location && agenda_.buffers[location->buffer].kind == Buffer::Kind::inner &&
        agenda_.buffers[location->buffer].bytes == bytes_of(tensor)) {
      agenda_.buffers[location->buffer].kind = Buffer::Kind::output;
      result_.outputs.push_back(location->buffer);
    } else {
      result_.outputs.push_back(add_map(tensor, plain_order(tensor->rank()), Buffer::Kind::output));
    }
  }

  Scheduled result_;
  Agenda& agenda_ = result_.agenda;
  Locations& locations_ = result_.locations;
  std::vector<int> uses_;
  std::map<Ref, BufferId> copies_;  // in the plain order
};

}  // namespace

Scheduled schedule(const Flow& flow, const std::vector<Ref>& outputs) { return Scheduler(flow, outputs).result(); }

}  // namespace qtune::whole
