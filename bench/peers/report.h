// What the races showed, for the manual and against the targets.
#pragma once

#include <cstdio>
#include <vector>

#include "bench/peers/benchmarks.h"

namespace peers {

// Each contender's best times.
void print_times(const Benchmark& benchmark, std::FILE* out);

// The table of docs/performance.md, with a row for each of Taut's schedules.
void print_table(const std::vector<Benchmark>& benchmarks, std::FILE* out);
// That of docs/tuning.md. Says whether all meet their targets.
bool print_tuned_table(const std::vector<Benchmark>& benchmarks, std::FILE* out);

bool misses_a_target(const Benchmark& benchmark);

// A line for each target that is met, and then one for each that is missed. Gives the number of those.
size_t print_targets(const std::vector<Benchmark>& benchmarks, std::FILE* out);

}  // namespace peers
