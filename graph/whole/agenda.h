// The kernels that a model will run, while passes still join them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/walk.h"
#include "graph/whole/draft.h"

namespace qtune::whole {

/// Where a tensor lies: the walk over a buffer that visits its elements in their plain order.
struct Location {
  BufferId buffer = 0;
  std::int64_t offset = 0;  // in elements
  Walk walk;
};

struct Job {
  /// Of a map, this is empty. Of another job, it lacks the formula and its operands.
  Invocation call;
  Draft draft;
  std::optional<ValueId> result;  // of the formula, if the job is no map and has one
  std::set<NodeId> nodes;
  bool rounds_midway = false;  // it computes on from a value that it has quantized

  // Of a map
  Extents loops;
  std::vector<BufferId> stores;  // y0, y1, ...
  std::string complaint;         // if its formula has a fault

  bool is_map() const { return !loops.empty(); }
  std::vector<BufferId> reads() const;  // one entry for each operand
  std::vector<BufferId> writes() const;
};

struct Agenda {
  std::vector<Buffer> buffers;
  std::vector<Job> jobs;                  // each buffer is written by one, before any reads it
  std::map<BufferId, Location> moved_to;  // buffers that have become a part of another

  BufferId add_buffer(Buffer::Kind kind, std::int64_t bytes);
  BufferId add_constant(std::string bytes);
  BufferId add_reals(const std::vector<float>& reals);

  /// From the binding's offset to the buffer's end. Empty unless the buffer is constant.
  std::string_view contents(const Binding& binding) const;

  /// `count` elements of a constant, or none.
  std::vector<float> numbers(const Binding& binding, Type type, std::int64_t count) const;
};

/// Which jobs write and read each buffer.
struct Traffic {
  explicit Traffic(const Agenda& agenda);

  /// The job that writes the buffer, if one operand of one job is all that reads it.
  std::optional<std::size_t> sole_source(BufferId buffer) const;

  std::vector<std::optional<std::size_t>> writer;
  std::vector<std::vector<std::size_t>> readers;
  std::vector<bool> is_inner;
};

/// Removes the stores that nothing reads, and then the jobs that store nothing.
void remove_dead_work(Agenda& agenda);

/// Leaves in a map only what its stores need, and merges the loops that every address takes as one.
void tidy_map(Job& map);

/// The stride of each of a map's loops, unless the address depends on anything else.
std::optional<Extents> loop_strides(const Job& map, const Address& address);

/// Whether the strides reach each of the first elements of a tensor once.
bool is_dense(const Extents& loops, const Extents& strides);

/// The job's call, with its formula. A map that can fail gets a buffer for its flag.
Invocation invocation_of(const Job& job, Agenda& agenda);

}  // namespace qtune::whole
