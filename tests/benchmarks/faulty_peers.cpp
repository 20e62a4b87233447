// bench_cuda with peers that fail in each way, on a task of 13 rows, and one that never does.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "benchmarks/suite.h"

namespace qtune::bench {
namespace {

PeerSource peer_that(const std::string& name, const std::function<void(Backend&)>& fails) {
  return {name, [=](Backend& backend, const std::string& /*folders*/) {
            const auto enter = [=, &backend](const PeerProblem& problem, int /*copies*/) {
              if (gemm_of(problem.product).m == 13) fails(backend);
              return Contestant{[&backend, out = backend.allocate(64)] { backend.fill(out.get(), 0, 64); }, 0};
            };
            return Peer{name, "1.0", enter};
          }};
}

/// Nothing throws here: a GPU reports the fault at the next wait, and at every call after that.
void spoil_context(Backend& backend) {
  const Plan plan{.program = {R"(extern "C" __global__ void stray(int* null) { *null = 1; })"}, .run = {{"stray"}}};
  static const std::unique_ptr<Module> kModule = backend.load(plan, open_nvrtc(75)->compile(plan.program));
  const void* const null = nullptr;
  kModule->launch(plan.run[0], {}, static_cast<const void*>(&null));
}

}  // namespace
}  // namespace qtune::bench

int main(int argc, char** argv) {
  using namespace qtune;
  using bench::peer_that;
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  // As a user's Ctrl-C would, while a peer hangs.
  const auto interrupt = [](Backend&) {
    if (std::getenv("INTERRUPT") == nullptr) return;
    while (kill(getppid(), SIGINT) == 0) sleep(1);
  };
  return bench::run_suite(argc, argv, Target::cuda,
                          {{"unloadable", [](Backend&, const std::string&) -> bench::Peer { std::abort(); }},
                           peer_that("throws", [](Backend&) { throw CompileError("no such header"); }),
                           peer_that("crashes", [](Backend&) { std::raise(SIGSEGV); }),
                           peer_that("exits", [](Backend&) { _exit(7); }),
                           peer_that("spoils", bench::spoil_context),
                           peer_that("sound", interrupt)});
}
