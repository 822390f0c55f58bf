#include "tests/fuzz/workers.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <system_error>

#include "runtime/scratch_folder.h"

namespace taut::fuzz {
namespace {

// Enough to pay for starting LLVM, and few enough that the processes finish at about the same time.
constexpr int64_t jobs_per_child = 25;

// Each child takes a batch of jobs, and writes their results to a file, each ended by a zero byte. If it dies, the
// first job without a result is to blame, and another child takes the rest of the batch.
class Children {
 public:
  explicit Children(const Jobs& jobs) : jobs_(jobs) {}
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() {
    for (const auto& [child, batch] : running_) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
  }

  void run() {
    int64_t started = 0;
    for (int64_t job = 0; job < jobs_.count; ++job) {
      while (!results_.contains(job)) {
        while (started < jobs_.count && std::ssize(running_) < jobs_.processes) {
          const Batch batch{started, std::min(started + jobs_per_child, jobs_.count)};
          start(batch);
          started = batch.end;
        }
        wait_for_one();
      }
      if (!jobs_.take(job, results_.extract(job).mapped())) return;
    }
  }

 private:
  struct Batch {
    int64_t begin, end;
  };

  std::string path_of(const Batch& batch) const { return folder_ / std::to_string(batch.begin); }

  void start(const Batch& batch) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) work(batch);
    running_.emplace(child, batch);
  }

  // An exception must end the child, and not unwind into its copy of the caller.
  [[noreturn]] void work(const Batch& batch) const noexcept {
    std::ofstream file(path_of(batch), std::ios::binary);
    for (int64_t job = batch.begin; job < batch.end; ++job) {
      alarm(jobs_.seconds_per_job);
      file << jobs_.run(job) << '\0' << std::flush;
    }
    _exit(0);
  }

  void wait_for_one() {
    int status = 0;
    const pid_t child = wait(&status);
    if (child < 0) throw std::system_error(errno, std::generic_category(), "wait");
    const auto ended = running_.extract(child);
    if (!ended) return;
    const Batch batch = ended.mapped();

    int64_t job = batch.begin;
    std::ifstream file(path_of(batch), std::ios::binary);
    for (std::string text; std::getline(file, text, '\0') && !file.eof();) {
      results_.emplace(job++, JobResult{JobResult::End::returned, text});
    }
    std::filesystem::remove(path_of(batch));
    if (job == batch.end) return;
    results_.emplace(job, death(status));
    if (job + 1 < batch.end) start({job + 1, batch.end});
  }

  JobResult death(int status) const {
    using enum JobResult::End;
    if (!WIFSIGNALED(status)) return {crashed, fmt::format("the process exits with status {}", WEXITSTATUS(status))};
    if (WTERMSIG(status) == SIGALRM) return {hung, fmt::format("it has not ended after {} s", jobs_.seconds_per_job)};
    return {crashed, fmt::format("the process dies: {}", strsignal(WTERMSIG(status)))};
  }

  const Jobs& jobs_;
  detail::ScratchFolder folder_;
  std::map<pid_t, Batch> running_;
  std::map<int64_t, JobResult> results_;
};

}  // namespace

void run_in_children(const Jobs& jobs) { Children(jobs).run(); }

}  // namespace taut::fuzz
