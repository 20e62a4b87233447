#include "db/best.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/db/records.h"

namespace qtune::test {
namespace {

class BestOf : public testing::Test {
 protected:
  void add_trial(Measurement row) {
    row.uid = std::to_string(rows_.size());
    rows_.push_back(std::move(row));
  }

  void add_final(const std::string& uid, std::vector<Measurement> finalists) {
    ++clock_;
    for (Measurement& row : finalists) {
      row.final_uid = uid;
      row.created_at_us = clock_;
      add_trial(row);
    }
  }

  /// The winner's split_k, or 0. It must be the same in any order of the rows.
  int winner() {
    const auto ask = [&] {
      const std::optional<Best> best = best_of(rows_, {built_in_registry(), kWorkload, kT4, kCompiler});
      return best ? best->measurement.schedule.config.at("split_k") : 0;
    };
    const int answer = ask();
    for (int i = 0; i < 10; ++i) {
      std::ranges::shuffle(rows_, random_);
      EXPECT_EQ(ask(), answer);
    }
    return answer;
  }

 private:
  std::vector<Measurement> rows_;
  std::int64_t clock_ = 0;
  std::mt19937 random_{0};
};

Measurement stale(Measurement row) {
  row.template_version = "0-old";
  return row;
}

TEST_F(BestOf, IsTheFastestTrialUntilThereIsAFinal) {
  EXPECT_EQ(winner(), 0);
  add_trial(timed(1, 10));
  add_trial(timed(2, 5));
  add_trial(timed(3, 7));
  EXPECT_EQ(winner(), 2);
  add_final("a", {timed(1, 10), timed(2, 9), timed(3, 8)});
  EXPECT_EQ(winner(), 3);
}

TEST_F(BestOf, ADriftCheckCountsOnlyIfItFails) {
  const auto check = [](Measurement row) {
    row.is_drift_check = true;
    return row;
  };
  add_trial(timed(1, 10));
  add_trial(timed(2, 5));
  add_trial(check(timed(1, 4)));
  EXPECT_EQ(winner(), 2);
  add_final("a", {timed(1, 8), timed(2, 9)});
  add_trial(check(failed(1, Status::wrong)));
  EXPECT_EQ(winner(), 2);
}

TEST_F(BestOf, ALaterFinalSupersedesOneWhoseWinnerItTimedAgain) {
  add_final("b", {timed(1, 100), timed(2, 10), timed(3, 20)});
  add_final("a", {timed(1, 100), timed(2, 90), timed(3, 80)});
  EXPECT_EQ(winner(), 3);
}

TEST_F(BestOf, UnrelatedFinalsCompareByGainAndThenById) {
  add_final("b", {timed(1, 100), timed(2, 50)});
  add_final("c", {timed(1, 10), timed(3, 9)});
  EXPECT_EQ(winner(), 2);
  add_final("a", {timed(1, 400), timed(6, 200)});
  EXPECT_EQ(winner(), 6);
}

TEST_F(BestOf, TheDefaultWinsATie) {
  add_final("a", {timed(2, 10), timed(1, 10)});
  EXPECT_EQ(winner(), 1);
}

TEST_F(BestOf, AFreshFinalBeatsAStaleOne) {
  add_final("a", {timed(1, 100), timed(2, 99)});
  add_final("b", {stale(timed(1, 100)), stale(timed(2, 100)), stale(timed(3, 1))});
  EXPECT_EQ(winner(), 2);
}

TEST_F(BestOf, NeverGivesAScheduleThatWasOnceWrong) {
  add_final("a", {stale(timed(1, 100)), stale(timed(2, 10)), stale(timed(3, 20))});
  add_trial(failed(2, Status::timeout));
  EXPECT_EQ(winner(), 2);
  add_trial(failed(2, Status::wrong));
  EXPECT_EQ(winner(), 3);
  add_trial(stale(failed(3, Status::crash)));
  EXPECT_EQ(winner(), 1);
}

TEST_F(BestOf, ACompileErrorBarsOnlyTimesFromAnotherBuild) {
  add_trial(timed(1, 10));
  add_trial(stale(timed(2, 5)));
  add_trial(failed(2, Status::compile_error));
  EXPECT_EQ(winner(), 1);
  add_trial(timed(2, 6));
  EXPECT_EQ(winner(), 2);
}

TEST_F(BestOf, ForgivesAFailureOfAnotherVersion) {
  add_trial(stale(failed(2, Status::wrong)));
  add_trial(timed(2, 5));
  EXPECT_EQ(winner(), 2);
}

TEST_F(BestOf, PassesOverConfigsOutsideTheSpace) {
  add_final("a", {timed(1, 100), timed(1000, 1)});
  EXPECT_EQ(winner(), 1);
}

}  // namespace
}  // namespace qtune::test
