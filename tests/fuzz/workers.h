// Runs numbered jobs in child processes, so that a crash or a hang costs one job and not the run.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace taut::fuzz {

struct JobResult {
  enum class End : uint8_t { returned, crashed, hung };

  End end;
  std::string text;  // What the job returned, or how its process ended.
};

struct Jobs {
  int64_t count;
  // Runs in a child, so it can change nothing here.
  std::function<std::string(int64_t job)> run;
  // Runs here, for job 0, 1, 2, ... in that order however many processes there are. Gives false to stop the run.
  std::function<bool(int64_t job, const JobResult& result)> take;
  int processes = 1;
  int seconds_per_job = 120;
};

void run_in_children(const Jobs& jobs);

}  // namespace taut::fuzz
