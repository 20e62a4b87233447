#pragma once

#include <gtest/gtest.h>

#include "tasks/key.h"
#include "tuner/measure/selftest.h"

namespace qtune {

inline void expect_exact(const Device& device, const std::vector<SelftestCase>& cases) {
  SelftestReport report;
  run_cases(device, cases, report, [](const SelftestCase&) {});
  for (const SelftestFailure& failure : report.failures) {
    ADD_FAILURE() << key_of(failure.test.workload) << " " << to_string(failure.test.schedule) << ": "
                  << failure.message;
  }
  EXPECT_EQ(report.passed, cases.size());
}

}  // namespace qtune
