#include "tuner/measure/compile_queue.h"

#include <tbb/concurrent_queue.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <optional>
#include <utility>

#include "tuner/measure/toolchain.h"

namespace qtune {

struct CompileQueue::State {
  explicit State(const Compiler& chosen) : compiler(chosen) {
    // TBB leaves a core to the calling thread, which here only waits. A larger allowance must not be cut.
    const std::size_t threads = compile_jobs() + 1;
    constexpr auto kParallelism = tbb::global_control::max_allowed_parallelism;
    if (tbb::global_control::active_value(kParallelism) < threads) allowance.emplace(kParallelism, threads);
  }

  const Compiler& compiler;
  std::optional<tbb::global_control> allowance;
  tbb::task_arena arena{compile_jobs() + 1};
  tbb::task_group group;
  tbb::concurrent_queue<std::packaged_task<Binary()>> waiting;  // TBB itself promises no order
};

CompileQueue::CompileQueue(const Compiler& compiler) : state_(std::make_unique<State>(compiler)) {}

CompileQueue::~CompileQueue() {
  state_->group.cancel();
  drain();
}

std::shared_future<Binary> CompileQueue::submit(Program program) {
  State& state = *state_;
  std::packaged_task<Binary()> job([&state, program = std::move(program)] { return state.compiler.compile(program); });
  std::shared_future<Binary> binary = job.get_future();
  state.waiting.push(std::move(job));
  state.arena.enqueue(state.group.defer([&state] {
    std::packaged_task<Binary()> oldest;
    if (state.waiting.try_pop(oldest)) oldest();
  }));
  return binary;
}

void CompileQueue::drain() {
  state_->arena.execute([&] { state_->group.wait(); });
}

}  // namespace qtune
