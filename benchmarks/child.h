// A forked process that answers requests, so that what ends it or spoils its GPU's context leaves the benchmark
// running.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <string>

namespace qtune::bench {

class Child {
 public:
  /// Requests and answers are one line each.
  using Serve = std::function<std::string(const std::string& request)>;

  /// Only the child calls `serve`. The caller must have no other thread, and must not have used CUDA.
  explicit Child(const Serve& serve);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// Throws std::runtime_error with the message of what `serve` threw, or with how the child died. Either way the
  /// child has ended. A signal that this process catches ends it too.
  std::string ask(const std::string& request);

 private:
  /// Gives the status of waitpid.
  int end();

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> socket_{nullptr, std::fclose};
  pid_t pid_ = 0;
};

}  // namespace qtune::bench
