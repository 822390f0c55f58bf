#include "tests/fuzz/workers.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <vector>

namespace taut::fuzz {
namespace {

TEST(FuzzerWorkers, ResultsComeInOrderAndADeathCostsOneJob) {
  constexpr int64_t crashes = 30, hangs = 31;
  const auto run = [](int64_t job) {
    if (job == crashes) raise(SIGKILL);
    if (job == hangs) pause();
    return std::to_string(job);
  };
  int64_t taken = 0;
  const auto take = [&](int64_t job, const JobResult& result) {
    EXPECT_EQ(job, taken++);
    EXPECT_EQ(result.end == JobResult::End::crashed, job == crashes);
    EXPECT_EQ(result.end == JobResult::End::hung, job == hangs);
    EXPECT_EQ(result.text == std::to_string(job), job != crashes && job != hangs);
    return job < 110;
  };
  run_in_children({.count = 200, .run = run, .take = take, .processes = 3, .seconds_per_job = 2});
  EXPECT_EQ(taken, 111);
}

}  // namespace
}  // namespace taut::fuzz
