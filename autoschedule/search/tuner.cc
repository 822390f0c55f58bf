// From a schedule to its units, to a search of each for as long as its share of the profile, and back:
//
//   the automatic schedule, or a kept one that is faster    the start
//   each win of a unit                                      is put into the trace of the whole, and kept at once
//   at the end                                              the whole is timed, and what has not gained there is undone
#include "autoschedule/search/tuner.h"

#include <fmt/format.h>
#include <taut/auto_schedule.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <deque>

#include "autoschedule/search/kept_results.h"
#include "autoschedule/search/units.h"
#include "runtime/float_settings.h"
#include "runtime/parallel.h"

namespace taut {
namespace detail {
namespace {

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Enough for a steady median, in about a second.
int rounds_for(const Contender& contender) {
  return static_cast<int>(std::clamp(0.25 / contender.last_time(), 2.0, 10.0)) * 2 + 1;
}

Trace automatic_trace(Schedule schedule, Location where) {
  auto_schedule(schedule, {}, where);
  return schedule.trace();
}

struct UnitSearch {
  TuningUnit unit;
  double seconds;  // Of a run of the whole.
  std::optional<Search> search = {};
  double spent = 0;
  bool is_done = false;

  // A unit that cannot stand alone must not cost the others their search.
  void begin(uint64_t seed) try {
    search.emplace(unit.problem, unit.space, unit.start, seed);
  } catch (const Error& error) {
    fmt::print(stderr, "taut: passing over the unit of {}: {}\n", unit.problem->arguments.back().name(), error.cause());
  }
};

// The tuning of one kernel.
class KernelTuner {
 public:
  KernelTuner(const KernelToTune& kernel, const TuneOptions& options, Location where)
      : options_(options),
        where_(where),
        key_(tuning_key(kernel.schedule, options.threads, where)),
        problem_(problem_for(kernel, threads_granted(options.threads, where), where)),
        automatic_(*problem_, automatic_trace(kernel.schedule, where)),
        start_(automatic_) {
    automatic_seconds_ = std::min({automatic_.time(), automatic_.time(), automatic_.time()});
    if (options.cached) start_from_kept_result();
    for (TuningUnit& unit : units_of(problem_, start_)) {
      const double seconds = seconds_in(unit, start_);
      all_units_seconds_ += seconds;
      units.push_back({std::move(unit), seconds});
    }
  }

  std::vector<UnitSearch> units;

  double automatic_seconds() const { return automatic_seconds_; }
  // The time of the best, where that of the automatic schedule is 1.
  double ratio() const {
    double saved = 0;
    for (const UnitSearch& unit : units) saved += unit.search ? unit.seconds * (1 - unit.search->ratio()) : 0;
    return start_ratio_ * (1 - (saved / std::max(all_units_seconds_, 1e-12)));
  }
  void keep_best() { keep(with_units(start_.trace(), winners()), ratio()); }

  // Gives the trace that has won in the whole.
  Trace finish() {
    UnitTraces won = winners();
    Contender best = start_;
    double ratio = 1;
    // A unit has other caches around it in the whole, and may lose there.
    for (int attempt = 0; attempt < 2 && !won.empty(); ++attempt) {
      const std::optional<Contender> tuned = if_it_builds(with_units(start_.trace(), won));
      if (!tuned) break;
      const Contender start = start_.with_new_profile();
      const double measured = ratio_of_times(*tuned, start, rounds_for(start));
      if (measured < ratio) std::tie(best, ratio) = std::pair(*tuned, measured);
      const auto has_lost = [&](const auto& unit) {
        return seconds_in(*unit.first, *tuned) > seconds_in(*unit.first, start);
      };
      if (std::erase_if(won, has_lost) == 0) break;
    }
    units.clear();
    start_ratio_ *= ratio;
    keep(best.trace(), start_ratio_);
    return best.trace();
  }

 private:
  std::optional<Contender> if_it_builds(const Trace& trace) const try {
    const Contender contender(*problem_, trace);
    contender.time();
    return contender;
  } catch (const Error& error) {
    fmt::print(stderr, "taut: passing over a tuned schedule: {}\n", error.cause());
    return {};
  }

  void start_from_kept_result() {
    const std::vector<TunedResult> results = kept_results(key_);
    if (results.empty()) return;
    const std::optional<Contender> kept = if_it_builds(results[0].trace);
    const double ratio = kept ? ratio_of_times(*kept, automatic_, rounds_for(automatic_)) : HUGE_VAL;
    if (kept && ratio < 1) std::tie(start_, start_ratio_) = std::pair(*kept, ratio);
    superseded_ = results;
  }

  UnitTraces winners() const {
    UnitTraces won;
    for (const UnitSearch& unit : units) {
      if (unit.search && unit.search->ratio() < 1) won.emplace_back(&unit.unit, unit.search->best());
    }
    return won;
  }

  void keep(const Trace& trace, double ratio) {
    if (!options_.cached) return;
    const TunedResult result{key_, std::llround(1000 * ratio), trace};
    if (ratio < 1) keep_result(result, where_);
    for (const TunedResult& old : superseded_) {
      if (ratio >= 1 || text_of_results({old}) != text_of_results({result})) forget_result(old);
    }
    superseded_ = {result};
  }

  const TuneOptions& options_;
  Location where_;
  std::string key_;
  std::shared_ptr<TuningProblem> problem_;
  Contender automatic_, start_;
  double automatic_seconds_ = 0, start_ratio_ = 1, all_units_seconds_ = 0;
  std::vector<TunedResult> superseded_;
};

// Shows the progress, in place on a terminal and otherwise a line now and then, and tells the caller of it.
class ProgressReporter {
 public:
  explicit ProgressReporter(const TuneOptions& options) : options_(options) {}
  ProgressReporter(const ProgressReporter&) = delete;
  ProgressReporter& operator=(const ProgressReporter&) = delete;
  ~ProgressReporter() {
    if (is_terminal_ && !options_.quiet) std::fputs("\033[K", stderr);
  }

  double seconds() const { return wall_seconds() - start_; }
  bool is_due() const { return seconds() >= next_report_; }

  // Whether to go on.
  bool report(const std::deque<KernelTuner>& tuners, const TrialCounts& counts, bool is_last = false) {
    TuneProgress progress{seconds(), counts.timed, counts.pruned};
    for (const KernelTuner& tuner : tuners) {
      progress.automatic_seconds += tuner.automatic_seconds();
      progress.best_seconds += tuner.automatic_seconds() * tuner.ratio();
    }
    next_report_ = progress.seconds + 0.1;
    if (!options_.quiet && (is_terminal_ || is_last || progress.seconds >= next_line_)) {
      next_line_ = progress.seconds + 10;
      const std::string line =
          fmt::format("taut: {} {:.0f} s: {} trials, {} pruned, {:.3g} ms -> {:.3g} ms ({:.2f}x){}{}",
                      is_last ? "tuned in" : "tuning,", progress.seconds, counts.timed, counts.pruned,
                      progress.automatic_seconds * 1e3, progress.best_seconds * 1e3,
                      tuners.empty() ? 1 : progress.automatic_seconds / progress.best_seconds,
                      is_terminal_ ? "\033[K" : "", is_terminal_ && !is_last ? '\r' : '\n');
      std::fputs(line.c_str(), stderr);
    }
    return !options_.progress || options_.progress(progress);
  }

 private:
  const TuneOptions& options_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  double start_ = wall_seconds(), next_report_ = 0, next_line_ = 0;
};

// The unit that has had the least time for what it takes. A new one counts as having had a little, so that those which
// take next to nothing are never started.
std::pair<KernelTuner*, UnitSearch*> next_unit(std::deque<KernelTuner>& tuners) {
  std::pair<KernelTuner*, UnitSearch*> next{};
  double least = HUGE_VAL;
  for (KernelTuner& tuner : tuners) {
    for (UnitSearch& unit : tuner.units) {
      const double served = (unit.spent + 0.5) / (unit.seconds * (unit.search ? unit.search->ratio() : 1));
      if (unit.is_done || served >= least) continue;
      least = served;
      next = {&tuner, &unit};
    }
  }
  return next;
}

void check_tune_options(const TuneOptions& options, Location where) {
  if (!(options.seconds >= 0) || options.threads < 0) {
    refuse(where, {.cause = fmt::format("cannot tune for {} seconds on {} threads", options.seconds, options.threads),
                   .hint = "give 0 or more of each"});
  }
  if (options.cached) check_results_can_be_kept(where);
}

}  // namespace

void tune_kernels(std::vector<KernelToTune>& kernels, const TuneOptions& options, const TrialFarm* farm,
                  Location where) {
  const DefaultFloatSettings default_floats;
  check_tune_options(options, where);
  ProgressReporter reporter(options);
  std::deque<KernelTuner> tuners;
  for (const KernelToTune& kernel : kernels) tuners.emplace_back(kernel, options, where);

  TrialCounts counts;
  while (reporter.seconds() < options.seconds && (!reporter.is_due() || reporter.report(tuners, counts))) {
    const auto [tuner, unit] = next_unit(tuners);
    if (!unit) break;
    const double before = wall_seconds();
    if (!unit->search) unit->begin(options.seed);
    if (unit->search && unit->search->step(farm, counts)) tuner->keep_best();
    unit->is_done = !unit->search || unit->search->is_exhausted();
    unit->spent += wall_seconds() - before;
  }

  std::vector<Trace> traces;
  for (KernelTuner& tuner : tuners) traces.push_back(tuner.finish());
  reporter.report(tuners, counts, true);
  for (size_t k = 0; k < kernels.size(); ++k) {
    Precomputation ahead;
    apply_rest(kernels[k].schedule, traces[k], ahead, where);
  }
}

std::function<double(const Trace&, const Trace&)> trial_timer(TuningProblem problem) {
  struct Timer {
    TuningProblem problem;
    std::optional<Contender> best = {};
  };
  return [timer = std::make_shared<Timer>(Timer{std::move(problem)})](const Trace& best, const Trace& trace) {
    if (!timer->best || timer->best->trace().to_text() != best.to_text()) timer->best.emplace(timer->problem, best);
    try {
      return race(Contender(timer->problem, trace, timer->best->largest_rival()), *timer->best);
    } catch (const Error&) {
      return HUGE_VAL;
    }
  };
}

}  // namespace detail

std::string tune(Schedule& schedule, const std::vector<Tensor>& arguments, const std::vector<Array>& inputs,
                 const TuneOptions& options, Location where) {
  const size_t earlier_directives = schedule->instructions.size();
  std::vector<detail::KernelToTune> kernels{{schedule, arguments, inputs}};
  detail::tune_kernels(kernels, options, nullptr, where);
  *schedule.shared() = std::move(*kernels[0].schedule.shared());
  return detail::cpp_block(*schedule.trace().shared(), earlier_directives);
}

}  // namespace taut
