#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "runtime/files.h"
#include "tests/support/command.h"

namespace qtune::test {

inline constexpr const char* kSmallTask = "dense:m=32,n=64,k=256,out=s8";

/// A user in an empty folder, on a machine with a virtual T4.
class Shell : public testing::Test {
 protected:
  Shell();

  Command start(Words arguments) const;
  Finished tune(const Words& arguments) const { return start(arguments).finish(); }

  /// Adds --json, and expects `status`.
  nlohmann::json tune_json(Words arguments, int status = 0) const;

  /// Expects one line on stderr that holds `cause`, and nothing on stdout.
  void expect_error(const Words& arguments, int status, const std::string& cause) const;

  /// One number from qtune.db.
  std::int64_t query(const std::string& sql) const;

  /// Returns once qtune.db holds `count` search trials.
  void wait_for_trials(std::int64_t count) const;

  /// Returns once no process is left that has this user's environment.
  void wait_for_no_process() const;

  /// A QDQ model with an open sequence length: two equal dense nodes, another, and one that is skipped.
  void write_model(const std::string& name) const;

  std::filesystem::path at(const std::string& name) const { return folder_.path() / name; }

  Environment environment;

 private:
  TemporaryFolder folder_;
};

}  // namespace qtune::test
