// A machine's speed drifts by more than most gains. So no time is ever compared with an old one: two kernels take
// turns, and only their ratio counts.
#include "autoschedule/search/problem.h"

#include <cmath>
#include <cstring>
#include <ctime>

#include "autoschedule/search/kept_results.h"
#include "codegen/build.h"
#include "lower/program.h"
#include "runtime/array.h"
#include "runtime/run_compiler.h"
#include "schedule/stage_data.h"

namespace taut::detail {
namespace {

constexpr double shortest_timing = 3e-4;
// A shorter run depends on what the run before has left in the caches, so that must be one of the same kernel.
constexpr double longest_warmed_run = 2e-2;
// A smaller gain may come from where the code and the buffers happen to lie.
constexpr double believable_ratio = 0.985;

// The clock of a thread stops while other programs have its core.
double now_for(int threads) {
  timespec time{};
  clock_gettime(threads == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) * 1e-9);
}

void evict_from_caches(const Array& array) {
  for (int64_t offset = 0; offset < array->bytes; offset += cache_line_bytes) {
    [[maybe_unused]] const char* line = static_cast<const char*>(array.data()) + offset;
#if defined(__x86_64__)
    __builtin_ia32_clflush(line);
#elif defined(__aarch64__)
    asm volatile("dc civac, %0" : : "r"(line) : "memory");
#endif
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

template <class Float>
bool floats_agree(const Array& actual, const Array& expected) {
  Float largest = 0;
  for (const Float y : expected.values<const Float>()) {
    largest = std::isfinite(y) ? std::max(largest, std::abs(y)) : largest;
  }
  return std::ranges::equal(actual.values<const Float>(), expected.values<const Float>(), [&](Float x, Float y) {
    return x == y || std::abs(x - y) <= 1e-4 * largest || (std::isnan(x) && std::isnan(y));
  });
}

bool arrays_agree(const Array& actual, const Array& expected) {
  if (actual.dtype() == DType::f32) return floats_agree<float>(actual, expected);
  if (actual.dtype() == DType::f64) return floats_agree<double>(actual, expected);
  if (is_half(actual.dtype())) {  // Their last bit may round the other way.
    return std::ranges::equal(actual.values<const uint16_t>(), expected.values<const uint16_t>(),
                              [](int x, int y) { return std::abs(x - y) <= 1; });
  }
  return actual.size() == 0 || std::memcmp(actual.data(), expected.data(), actual->bytes) == 0;
}

std::vector<Array> output_arrays(const TuningProblem& problem) {
  std::vector<Array> outputs;
  for (size_t k = 0; k < problem.arguments.size(); ++k) {
    if (!problem.arguments[k]->formula.is_input()) outputs.push_back(problem.arrays[k]);
  }
  return outputs;
}

}  // namespace

Contender::Contender(const TuningProblem& problem, Trace trace, int64_t largest)
    : problem_(&problem), trace_(std::move(trace)), schedule_(problem.given) {
  Precomputation ahead;
  apply_rest(schedule_, trace_, ahead, {});
  const ProgramSource source{schedule_.shared(), problem.arguments, {.threads = problem.threads, .profiled = true}};
  const std::shared_ptr<LoopProgram> program =
      run_compiler({}, [&] { return lower_for(find_target(), source, {}, {}); });
  program->is_trial = true;
  program_ = Program(program);
  if (program_->size() > largest) throw Error("the program is too large to be worth compiling");
}

int64_t Contender::largest_rival() const { return (3 * program_->size()) + 10'000; }

Contender Contender::with_new_profile() const {
  Contender copy = *this;
  copy.timed_ = std::make_shared<Timed>(Timed{timed_->kernel, timed_->seconds});
  return copy;
}

size_t Contender::hash() const {
  size_t hash = program_->host.hash[0];
  for (const auto& unit : program_->units) hash = (hash * 31) + unit->hash[0];
  return hash;
}

double Contender::seconds_for(int64_t runs) const {
  double seconds = 0;
  for (int64_t done = 0; done < runs;) {
    if (problem_->has_cold_constants) {
      for (const Constant& constant : program_->constants) evict_from_caches(constant.data);
    }
    const double start = now_for(problem_->threads);
    do {
      timed_->kernel.run(problem_->arrays, {});
    } while (++done < runs && !problem_->has_cold_constants);
    seconds += now_for(problem_->threads) - start;
  }
  return std::max(seconds, 1e-9) / static_cast<double>(runs);
}

double Contender::time(std::optional<double> pace, double hopeless) const {
  Timed& timed = *timed_;
  if (!timed.kernel.defined()) {
    timed.kernel = compile(program_, {});
    timed.seconds = seconds_for(1);  // This one takes its memory from the system.
    if (timed.seconds > hopeless) return timed.seconds;
  }
  if (pace.value_or(timed.seconds) < longest_warmed_run) timed.seconds = seconds_for(1);
  const double most_runs = problem_->has_cold_constants ? 2 : 1000;
  const auto runs = static_cast<int64_t>(std::clamp(shortest_timing / timed.seconds, 1.0, most_runs));
  const std::vector<StageTime> before = timed.kernel.stage_times();
  timed.seconds = seconds_for(runs);
  const std::vector<StageTime> after = timed.kernel.stage_times();

  std::vector<const StageData*> computed = schedule_->in_order();
  std::erase_if(computed, [](const StageData* stage) {
    return stage->is_input() || stage->is_inlined() || stage->formula.is<Formula::States>();
  });
  for (size_t k = 0; k < after.size(); ++k) {
    const double seconds = (after[k].seconds - before[k].seconds) / static_cast<double>(runs);
    double& least =
        timed.roots.try_emplace(computed.at(program_->timed_stages[k].first)->number, seconds).first->second;
    least = std::min(least, seconds);
  }
  return timed.seconds;
}

double ratio_of_times(const Contender& challenger, const Contender& champion, int rounds) {
  const double pace = champion.last_time();
  std::vector<double> ratios;
  for (int round = 0; round < rounds; ++round) {
    const bool goes_first = round % 2 == 0;
    const double first = (goes_first ? challenger : champion).time(pace);
    const double second = (goes_first ? champion : challenger).time(pace);
    ratios.push_back(goes_first ? first / second : second / first);
  }
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

double race(const Contender& challenger, const Contender& champion) {
  const double pace = champion.last_time();
  const double first = challenger.time(pace, (1.15 * pace) + longest_warmed_run);
  if (first > 1.1 * pace) return first / pace;
  double ratio = first / champion.time(pace);
  if (ratio > 0.99) return std::max(ratio, 1.0);
  for (const int rounds : {3, 5, 5}) {
    ratio = ratio_of_times(challenger, champion, rounds);
    if (ratio > believable_ratio) return std::max(ratio, 1.0);
    if (ratio < 1 - (0.25 / rounds)) break;  // So wide a lead needs no more rounds.
  }
  return ratio;
}

std::vector<Array> outputs_of_last_run(const TuningProblem& problem) {
  std::vector<Array> copies;
  for (const Array& output : output_arrays(problem)) copies.push_back(output.copy());
  return copies;
}

bool outputs_agree(const TuningProblem& problem, const std::vector<Array>& expected) {
  return std::ranges::equal(output_arrays(problem), expected, arrays_agree);
}

}  // namespace taut::detail
