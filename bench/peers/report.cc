#include "bench/peers/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string_view>

namespace peers {
namespace {

std::string duration(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  return seconds < 1e-4 ? fmt::format("{:.3g} us", seconds * 1e6) : fmt::format("{:.3g} ms", seconds * 1e3);
}

double on_one_thread(const Contender& contender) { return contender.call[0]; }
double speed_up_of(const Contender& contender) { return contender.call[0] / contender.call[1]; }

const Contender* find_named(const Benchmark& benchmark, const std::string& name) {
  const auto found = std::ranges::find(benchmark.contenders, name, &Contender::name);
  return found == benchmark.contenders.end() ? nullptr : &*found;
}

const Contender& named(const Benchmark& benchmark, const std::string& name) {
  const Contender* found = find_named(benchmark, name);
  if (found == nullptr) throw std::logic_error(benchmark.name + " has no contender named " + name);
  return *found;
}

// Null if there is none of that kind.
const Contender* fastest_of_kind(const Benchmark& benchmark, Contender::Kind kind) {
  const Contender* fastest = nullptr;
  for (const Contender& contender : benchmark.contenders) {
    if (contender.kind != kind) continue;
    if (fastest == nullptr || on_one_thread(contender) < on_one_thread(*fastest)) fastest = &contender;
  }
  return fastest;
}

// The contender "Taut, tuned" of the benchmark "Reshape" is "Reshape, tuned".
std::string title_of(const Benchmark& benchmark, const Goal& goal) {
  return benchmark.name + goal.contender.substr(std::string_view("Taut").size());
}

// "0.98 (OpenBLAS)". Where no library has the kernel, memcpy stands in, if it raced.
std::string ratio_to_library(const Benchmark& benchmark, const Contender& taut) {
  const Contender* library = fastest_of_kind(benchmark, Contender::Kind::library);
  if (library == nullptr) library = fastest_of_kind(benchmark, Contender::Kind::ceiling);
  if (library == nullptr) return "";
  return fmt::format("{:.2f} ({})", on_one_thread(taut) / on_one_thread(*library), library->name);
}

const Contender& fastest_peer(const Benchmark& benchmark, const Goal& goal) {
  const auto time_of = [&](const std::string& name) { return on_one_thread(named(benchmark, name)); };
  return named(benchmark, std::ranges::min(goal.peers, {}, time_of));
}

struct Finding {
  bool is_met;
  std::string text;
};

std::vector<Finding> findings_of(const Benchmark& benchmark) {
  std::vector<Finding> findings;
  for (const Goal& goal : benchmark.goals) {
    const auto note = [&](bool is_met, const std::string& text) {
      findings.push_back({is_met, title_of(benchmark, goal) + ": " + text});
    };
    const Contender& taut = named(benchmark, goal.contender);
    const Contender& peer = fastest_peer(benchmark, goal);

    const double run = on_one_thread(taut) / on_one_thread(peer);
    note(run <= goal.limit, fmt::format("run time is {:.3f}x that of {}; at most {}", run, peer.name, goal.limit));

    if (const Contender* halide = find_named(benchmark, "Halide")) {
      const double compile = taut.compile / halide->compile;
      note(compile <= goal.compile_limit,
           fmt::format("compile time is {:.3f}x that of Halide; at most {}", compile, goal.compile_limit));
    }

    if (!goal.speed_up) continue;
    const auto scaling_of = [&](const std::string& name) { return speed_up_of(named(benchmark, name)); };
    const std::string scales_best = std::ranges::max(goal.peers, {}, scaling_of);
    note(speed_up_of(taut) >= std::min(*goal.speed_up, scaling_of(scales_best)),
         fmt::format("speed-up on two threads is {:.3f}; at least {}, or the {:.3f} of {}", speed_up_of(taut),
                     *goal.speed_up, scaling_of(scales_best), scales_best));
  }
  return findings;
}

// A suite is judged only if all of it has raced.
std::vector<Finding> findings_of_suites(const std::vector<Benchmark>& benchmarks) {
  std::map<std::string, std::vector<const Benchmark*>> suites;
  for (const Benchmark& benchmark : benchmarks) {
    if (benchmark.suite) suites[benchmark.suite->name].push_back(&benchmark);
  }
  std::vector<Finding> findings;
  for (const auto& [name, members] : suites) {
    const Suite suite = members[0]->suite.value_or(Suite{});
    if (members.size() < suite.size) continue;
    double product = 1;
    for (const Benchmark* member : members) {
      const Goal& goal = member->goals[0];
      product *= on_one_thread(named(*member, goal.contender)) / on_one_thread(fastest_peer(*member, goal));
    }
    const double mean = std::pow(product, 1.0 / static_cast<double>(members.size()));
    findings.push_back(
        {mean <= suite.limit,
         fmt::format("{} together: run time is {:.3f}x that of the peers; at most {}", name, mean, suite.limit)});
  }
  return findings;
}

}  // namespace

void print_times(const Benchmark& benchmark, std::FILE* out) {
  for (const Contender& contender : benchmark.contenders) {
    fmt::print(out, "  {:16} {:>9}", contender.name, duration(contender.call[0]));
    if (std::isfinite(contender.call[1])) {
      fmt::print(out, ", {:>9} on two threads", duration(contender.call[1]));
    }
    if (contender.kind == Contender::Kind::compiler) fmt::print(out, ", {:>8} to compile", duration(contender.compile));
    fmt::print(out, "\n");
  }
}

void print_table(const std::vector<Benchmark>& benchmarks, std::FILE* out) {
  fmt::print(
      out,
      "| Kernel | Run time | Over Halide's | Over the fastest library's | Speed-up on two threads | Compile time "
      "| Over Halide's |\n|---|---|---|---|---|---|---|\n");
  for (const Benchmark& benchmark : benchmarks) {
    for (const Goal& goal : benchmark.goals) {
      const Contender &taut = named(benchmark, goal.contender), *halide = find_named(benchmark, "Halide");
      const auto over_halide = [&](auto time_of) {
        return halide ? fmt::format("{:.2f}", std::invoke(time_of, taut) / std::invoke(time_of, *halide)) : "";
      };
      fmt::print(out, "| {} | {} | {} | {} | {:.2f} | {} | {} |\n", title_of(benchmark, goal),
                 duration(on_one_thread(taut)), over_halide(on_one_thread), ratio_to_library(benchmark, taut),
                 speed_up_of(taut), duration(taut.compile), over_halide(&Contender::compile));
    }
  }
}

bool print_tuned_table(const std::vector<Benchmark>& benchmarks, std::FILE* out) {
  fmt::print(out, "| Pipeline | Adams2019 | Tuned | Adams2019 / tuned |\n|---|---|---|---|\n");
  bool all_are_met = true;
  for (const Benchmark& benchmark : benchmarks) {
    const double ours = on_one_thread(benchmark.contenders[0]), theirs = on_one_thread(benchmark.contenders[1]);
    fmt::print(out, "| {} | {} | {} | {:.2f} |\n", benchmark.name, duration(theirs), duration(ours), theirs / ours);
    all_are_met = all_are_met && ours <= benchmark.goals[0].limit * theirs;
  }
  return all_are_met;
}

bool misses_a_target(const Benchmark& benchmark) {
  return !std::ranges::all_of(findings_of(benchmark), &Finding::is_met);
}

size_t print_targets(const std::vector<Benchmark>& benchmarks, std::FILE* out) {
  std::vector<Finding> findings;
  for (const Benchmark& benchmark : benchmarks) std::ranges::move(findings_of(benchmark), std::back_inserter(findings));
  std::ranges::move(findings_of_suites(benchmarks), std::back_inserter(findings));
  const auto missed = std::ranges::stable_partition(findings, &Finding::is_met);
  fmt::print(out, "\n");
  for (const auto& [is_met, text] : findings) fmt::print(out, "{} {}\n", is_met ? "met   " : "MISSED", text);
  fmt::print(out, "{} of {} targets missed\n", missed.size(), findings.size());
  return missed.size();
}

}  // namespace peers
