#include "graph/whole/agenda.h"

#include <algorithm>
#include <ranges>

#include "tasks/operators/map.h"

namespace qtune::whole {
namespace {

constexpr const char* kOutput = "out";

std::vector<Address*> addresses_of(formula::Formula& formula) {
  std::vector<Address*> addresses;
  for (formula::Value& value : formula.values) {
    if (value.op == Op::load) addresses.push_back(&value.address);
  }
  for (formula::Store& store : formula.stores) addresses.push_back(&store.address);
  return addresses;
}

bool is_index_of(const Draft& draft, ValueId id, int loop) {
  return draft[id].op == Op::index && draft[id].position == loop;
}

std::int64_t stride_along(const Draft& draft, const Address& address, int loop) {
  for (const auto& [value, stride] : address.terms) {
    if (is_index_of(draft, value, loop)) return stride;
  }
  return 0;
}

/// Whether the loop and the next can be one.
bool can_merge(Job& map, int loop) {
  const bool is_last = loop + 2 == std::ssize(map.loops);
  for (const formula::Value& value : map.draft.formula.values) {
    if (is_last && is_reduction(value.op)) return false;
    for (const ValueId argument : value.arguments) {
      if (is_index_of(map.draft, argument, loop) || is_index_of(map.draft, argument, loop + 1)) return false;
    }
  }
  for (const formula::Store& store : map.draft.formula.stores) {
    if (is_index_of(map.draft, store.value, loop) || is_index_of(map.draft, store.value, loop + 1)) return false;
  }
  return std::ranges::all_of(addresses_of(map.draft.formula), [&](const Address* address) {
    return stride_along(map.draft, *address, loop) == stride_along(map.draft, *address, loop + 1) * map.loops[loop + 1];
  });
}

void merge(Job& map, int loop) {
  for (Address* address : addresses_of(map.draft.formula)) {
    std::erase_if(address->terms, [&](const Address::Term& term) { return is_index_of(map.draft, term.value, loop); });
  }
  for (formula::Value& value : map.draft.formula.values) {
    if (value.op == Op::index && value.position > loop) --value.position;
  }
  map.loops[loop + 1] *= map.loops[loop];
  map.loops.erase(map.loops.begin() + loop);
}

void drop_unused_values(Job& map) {
  Draft kept;
  DraftCopier copy(map.draft, kept);
  for (const auto& [value, type, address] : map.draft.formula.stores) {
    kept.formula.stores.push_back({copy(value), type, copy(address)});
  }
  if (map.draft.formula.fault) kept.formula.fault = copy(*map.draft.formula.fault);
  map.draft = std::move(kept);
}

}  // namespace

std::vector<BufferId> Job::reads() const {
  std::vector<BufferId> buffers;
  buffers.reserve(draft.tensors.size() + call.tensors.size());
  for (const Binding& tensor : draft.tensors) buffers.push_back(tensor.buffer);
  for (const auto& [name, tensor] : call.tensors) {
    if (name != kOutput) buffers.push_back(tensor.buffer);
  }
  return buffers;
}

std::vector<BufferId> Job::writes() const {
  return call.tensors.contains(kOutput) ? std::vector{call.tensors.at(kOutput).buffer} : stores;
}

BufferId Agenda::add_buffer(Buffer::Kind kind, std::int64_t bytes) {
  buffers.push_back({kind, bytes});
  return buffers.size() - 1;
}

BufferId Agenda::add_constant(std::string bytes) {
  const BufferId id = add_buffer(Buffer::Kind::constant, std::ssize(bytes));
  buffers[id].contents = std::make_shared<const std::string>(std::move(bytes));
  return id;
}

BufferId Agenda::add_reals(const std::vector<float>& reals) {
  return add_constant({reinterpret_cast<const char*>(reals.data()), reals.size() * sizeof(float)});
}

std::string_view Agenda::contents(const Binding& binding) const {
  const Buffer& buffer = buffers[binding.buffer];
  return buffer.contents ? std::string_view(*buffer.contents).substr(binding.offset_bytes) : "";
}

std::vector<float> Agenda::numbers(const Binding& binding, Type type, std::int64_t count) const {
  const std::string_view bytes = contents(binding);
  std::vector<float> values(bytes.empty() ? 0 : count);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = static_cast<float>(element_of(type, reinterpret_cast<const std::uint8_t*>(bytes.data()), i));
  }
  return values;
}

Traffic::Traffic(const Agenda& agenda) : writer(agenda.buffers.size()), readers(agenda.buffers.size()) {
  for (const Buffer& buffer : agenda.buffers) is_inner.push_back(buffer.kind == Buffer::Kind::inner);
  for (std::size_t job = 0; job < agenda.jobs.size(); ++job) {
    for (const BufferId buffer : agenda.jobs[job].writes()) writer[buffer] = job;
    for (const BufferId buffer : agenda.jobs[job].reads()) readers[buffer].push_back(job);
  }
}

std::optional<std::size_t> Traffic::sole_source(BufferId buffer) const {
  return buffer < writer.size() && is_inner[buffer] && readers[buffer].size() == 1 ? writer[buffer] : std::nullopt;
}

void remove_dead_work(Agenda& agenda) {
  std::vector<bool> is_live;
  is_live.reserve(agenda.buffers.size());
  for (const Buffer& buffer : agenda.buffers) is_live.push_back(buffer.kind == Buffer::Kind::output);
  std::vector<Job> kept;
  for (Job& job : std::views::reverse(agenda.jobs)) {
    if (std::ranges::none_of(job.writes(), [&](BufferId buffer) { return is_live[buffer]; })) continue;
    for (std::ptrdiff_t i = std::ssize(job.stores); i-- > 0;) {
      if (is_live[job.stores[i]]) continue;
      job.stores.erase(job.stores.begin() + i);
      job.draft.formula.stores.erase(job.draft.formula.stores.begin() + i);
    }
    if (job.is_map()) tidy_map(job);
    for (const BufferId buffer : job.reads()) is_live[buffer] = true;
    kept.push_back(std::move(job));
  }
  std::ranges::reverse(kept);
  agenda.jobs = std::move(kept);
}

void tidy_map(Job& map) {
  drop_unused_values(map);
  for (int loop = static_cast<int>(map.loops.size()) - 2; loop >= 0; --loop) {
    if (can_merge(map, loop)) merge(map, loop);
  }
  drop_unused_values(map);
}

std::optional<Extents> loop_strides(const Job& map, const Address& address) {
  Extents strides(map.loops.size());
  for (const auto& [value, stride] : address.terms) {
    if (map.draft[value].op != Op::index) return std::nullopt;
    strides[map.draft[value].position] = stride;
  }
  return strides;
}

bool is_dense(const Extents& loops, const Extents& strides) {
  Walk walk;
  for (std::size_t i = 0; i < loops.size(); ++i) walk.push_back({loops[i], strides[i]});
  std::ranges::sort(walk, std::greater(), &Loop::stride);
  return join({walk}) == in_order(elements_of(loops));
}

Invocation invocation_of(const Job& job, Agenda& agenda) {
  Invocation call = job.call;
  Draft draft = job.is_map() ? job.draft : Draft();
  if (job.is_map()) {
    call.workload = workload_of(Map{job.loops, draft.formula});
  } else if (job.result) {
    DraftCopier(job.draft, draft)(*job.result);  // which makes the result the last value
    call.workload.formula = formula::text_of(draft.formula);
  }
  for (int i = 0; i < std::ssize(draft.tensors); ++i) call.tensors.emplace(formula::tensor_name(i), draft.tensors[i]);
  for (int i = 0; i < std::ssize(job.stores); ++i) call.tensors.emplace(formula::store_name(i), Binding{job.stores[i]});
  for (int i = 0; i < std::ssize(draft.scalars); ++i) {
    call.scalars.set_scalar(std::string(formula::scalar_name(i)), draft.scalars[i]);
  }
  if (draft.formula.fault) {
    call.tensors["fault"] = {agenda.add_buffer(Buffer::Kind::fault, sizeof(std::int32_t))};
    agenda.buffers.back().complaint = job.complaint;
  }
  validate(call.workload);
  return call;
}

}  // namespace qtune::whole
