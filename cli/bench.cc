// taut bench: how long a model takes, and where.
#include <fmt/format.h>
#include <sys/resource.h>
#include <taut/session.h>
#include <taut/taut.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/peaks.h"
#include "cli/progress.h"

namespace taut::cli {
namespace {

constexpr size_t least_runs = 3, most_runs = 10'000;

std::string milliseconds(double seconds) { return fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 0.01 ? 3 : 1); }

// A model's names may hold anything, and a terminal would act on it.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

// What each stage did after `before`, the slowest first.
std::vector<StageTime> since(const std::vector<StageTime>& before, std::vector<StageTime> stages) {
  for (size_t k = 0; before.size() == stages.size() && k < stages.size(); ++k) {
    stages[k].seconds -= before[k].seconds;
    stages[k].operations -= before[k].operations;
    stages[k].bytes -= before[k].bytes;
  }
  std::ranges::stable_sort(stages, std::greater(), &StageTime::seconds);
  return stages;
}

std::string label_of(const StageTime& stage) {
  return printable(stage.place.is_cpp() || !stage.place.is_known() ? stage.name
                                                                   : stage.place.text() + ": " + stage.name);
}

// Of one run. Each stage waits for the GPU, so the times add up to more than a run takes.
void print_gpu_stages(std::vector<StageTime> stages, size_t shown) {
  stages.resize(std::min(shown, stages.size()));
  std::cout << fmt::format("{:>12} {:>8} {:>8}  {}\n", "time", "G ops/s", "GB/s", "node: stage");
  for (const StageTime& stage : stages) {
    const auto rate = [&](int64_t amount) { return static_cast<double>(amount) / stage.seconds / 1e9; };
    if (stage.seconds <= 0) break;
    std::cout << fmt::format("{:>12} {:>8.0f} {:>8.0f}  {}\n", milliseconds(stage.seconds), rate(stage.operations),
                             rate(stage.bytes), label_of(stage));
  }
}

// The simulator's own time says nothing of a GPU's, so it shows what it has counted.
void print_simulated_stages(std::vector<StageTime> stages, size_t shown) {
  std::ranges::stable_sort(stages, std::greater(), [](const StageTime& stage) {
    return stage.accesses.loaded_sectors + stage.accesses.stored_sectors + stage.accesses.bank_conflicts;
  });
  stages.resize(std::min(shown, stages.size()));
  constexpr const char* row = "{:>14} {:>10} {:>14} {:>10} {:>15} {:>14}  {}\n";
  std::cout << fmt::format(row, "loaded sectors", "at least", "stored sectors", "at least", "shared accesses",
                           "bank conflicts", "node: stage");
  for (const StageTime& stage : stages) {
    const AccessCounts& counts = stage.accesses;
    std::cout << fmt::format(row, counts.loaded_sectors, counts.least_loaded_sectors, counts.stored_sectors,
                             counts.least_stored_sectors, counts.shared_accesses, counts.bank_conflicts,
                             label_of(stage));
  }
}

void print_stages(const std::vector<StageTime>& stages, size_t shown, double runs, double all_seconds,
                  const Peaks& peaks) {
  std::cout << fmt::format("{:>12} {:>6} {:>10} {:>6}  {}\n", "time", "share", "arithmetic", "memory", "node: stage");
  double rest = all_seconds;
  for (const StageTime& stage : std::span(stages).first(std::min(shown, stages.size()))) {
    if (stage.seconds <= 0) break;
    const auto share_of = [&](int64_t amount, double peak) {
      return 100 * static_cast<double>(amount) / stage.seconds / peak;
    };
    std::cout << fmt::format("{:>12} {:>5.1f}% {:>9.0f}% {:>5.0f}%  {}\n", milliseconds(stage.seconds / runs),
                             100 * stage.seconds / all_seconds, share_of(stage.operations, peaks.operations_per_second),
                             share_of(stage.bytes, peaks.bytes_per_second), label_of(stage));
    rest -= stage.seconds;
  }
  std::cout << fmt::format("{:>12} {:>5.1f}% {:>17}  {}\n", milliseconds(rest / runs), 100 * rest / all_seconds, "",
                           "all the rest");
}

}  // namespace

void bench_model(const ModelRequest& request, const BenchRequest& bench) {
  std::optional<Progress> progress("compiling the model");
  importer::Session session;
  NamedArrays inputs;
  importer::SessionOptions options{.threads = bench.threads,
                                   .winograd = request.winograd,
                                   .profiled = request.device != Device::cuda,
                                   .device = request.device};
  const double first = seconds_of([&] {
    const importer::Model model = importer::read_onnx(request.path);
    inputs = load_all_inputs(request, model);
    session = importer::Session(model, options);
    session.run(inputs);
  });
  if (request.device == Device::simulated) {
    progress.reset();
    std::cout << fmt::format("first result  {}, in simulation, which found no fault\n\n", milliseconds(first));
    return print_simulated_stages(session.stage_times(), bench.stages);
  }

  progress.emplace("running the model");
  std::vector<StageTime> before = options.profiled ? session.stage_times() : std::vector<StageTime>();
  std::vector<double> runs;
  double all_seconds = 0;
  while (runs.size() < least_runs || (all_seconds < bench.seconds && runs.size() < most_runs)) {
    all_seconds += runs.emplace_back(seconds_of([&] { session.run(inputs); }));
  }
  std::ranges::sort(runs);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  progress.reset();

  std::cout << fmt::format("first result  {}\n", milliseconds(first))
            << fmt::format("each run      {}, the median of {}; the fastest took {}\n",
                           milliseconds(runs[runs.size() / 2]), runs.size(), milliseconds(runs[0]))
            << fmt::format("peak memory   {} MiB\n", usage.ru_maxrss >> 10);
  if (request.device == Device::cuda) {
    options.profiled = true;
    session = importer::Session(session.model(), options);
    session.run(inputs);
    before = session.stage_times();
    session.run(inputs);
    std::cout << '\n';
    return print_gpu_stages(since(before, session.stage_times()), bench.stages);
  }
  const Peaks peaks = measure_peaks(bench.threads);
  std::cout << fmt::format("this machine  {:.0f} G operations/s, {:.1f} GB/s from memory\n\n",
                           peaks.operations_per_second / 1e9, peaks.bytes_per_second / 1e9);
  print_stages(since(before, session.stage_times()), bench.stages, static_cast<double>(runs.size()), all_seconds,
               peaks);
}

}  // namespace taut::cli
