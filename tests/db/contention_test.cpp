#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <random>
#include <thread>

#include "db/lookup.h"
#include "runtime/files.h"
#include "tests/db/records.h"

namespace qtune::test {
namespace {

constexpr int kWriters = 8;
constexpr int kLives = kWriters + 40;

/// Repeats `body` in a child until that is killed. An error ends it with status 1.
pid_t repeat_in_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    for (;;) body();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  _exit(1);
}

bool was_still_running(pid_t child) {
  int status = 0;
  kill(child, SIGKILL);
  return waitpid(child, &status, 0) == child && WIFSIGNALED(status);
}

TEST(Contention, EightWritersThatAreKilledLoseNoTrialAndLockNobodyOut) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "shared.db";
  write_file(path, "");
  // What each life of a writer has been told is committed; and last, the reader's rounds.
  auto* const counts = static_cast<std::atomic<int>*>(
      mmap(nullptr, sizeof(int) * (kLives + 1), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto start_writer = [&](int life) {
    return repeat_in_child([&] {
      History history = History::write(path, built_in_registry());
      const RunId run =
          history.add_run({.device = kT4, .tasks = {{kWorkload}}, .seed = static_cast<std::uint32_t>(life)});
      for (int i = 0; i < 20; ++i, ++counts[life]) history.add_trial(run, kWorkload, timed(2, 5));
    });
  };
  const pid_t reader = repeat_in_child([&] {
    const History history = History::read_as_current(path, built_in_registry());
    lookup(history, kWorkload, kT4, kCompiler);
    history.connection().query("SELECT * FROM model_coverage");
    ++counts[kLives];
  });

  std::vector<pid_t> writers;
  while (writers.size() < kWriters) writers.push_back(start_writer(static_cast<int>(writers.size())));
  std::mt19937 random(0);
  for (int life = kWriters; life < kLives; ++life) {
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 150));
    pid_t& victim = writers[random() % kWriters];
    EXPECT_TRUE(was_still_running(victim));
    victim = start_writer(life);
  }
  for (const pid_t writer : writers) EXPECT_TRUE(was_still_running(writer));
  const int rounds = counts[kLives];
  for (int polls = 0; polls < 3000 && counts[kLives] == rounds; ++polls)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_GT(counts[kLives], rounds);
  EXPECT_TRUE(was_still_running(reader));

  const History history = History::read(path, built_in_registry());
  EXPECT_EQ(history.connection().integer("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
  EXPECT_GT(history.connection().integer("SELECT count(*) FROM measurements"), 0);
  for (int life = 0; life < kLives; ++life) {
    const std::int64_t kept = history.connection().integer(
        "SELECT count(*) FROM measurements JOIN runs ON runs.id = run_id WHERE seed = ?", {life});
    EXPECT_GE(kept, counts[life]);
    EXPECT_LE(kept, counts[life] + 1);
  }
}

}  // namespace
}  // namespace qtune::test
