// A whole model at one set of sizes, as calls of workloads on buffers. It is the same for every device: graph/whole/
// writes one, and deploy/whole/ gives it kernels and places in memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tasks/operands.h"
#include "tasks/workload.h"

namespace qtune::whole {

/// A position in Recipe::buffers.
using BufferId = std::size_t;

struct Buffer {
  enum class Kind {
    inner,     // one call writes it, and later ones read it
    input,     // the caller's
    output,    // the caller's. One call writes it, and later ones may read it.
    constant,  // `contents`
    fault,     // the flag of one call. If that is set after a run, the run has failed with `complaint`.
  };
  Kind kind = Kind::inner;
  std::int64_t bytes = 0;
  std::shared_ptr<const std::string> contents;
  std::string complaint;
};

/// Where a call finds one operand.
struct Binding {
  BufferId buffer = 0;
  std::int64_t offset_bytes = 0;
  std::optional<std::array<std::int64_t, 3>> strides;  // of batch, head and row, in elements; none: no gaps
};

struct Invocation {
  Workload workload;
  std::map<std::string, Binding> tensors;  // by name: each of operands_of(workload) that is no scalar
  Operands scalars;                        // the others
  std::vector<std::string> nodes;          // of the graph, which it computes
};

/// An input or an output of the model. Its elements lie in C order, without gaps.
struct Port {
  std::string name;
  int element = 0;  // numbered as in ONNX's TensorProto
  std::vector<std::int64_t> shape;
  BufferId buffer = 0;
};

struct Recipe {
  std::string sizes;  // as in "batch=1 sequence=128"; may be empty
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Buffer> buffers;
  std::vector<Invocation> calls;  // in the order in which they run
};

}  // namespace qtune::whole
