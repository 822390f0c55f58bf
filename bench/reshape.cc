// The reordered reshape against memcpy. Unlike scripts/compare, this needs no peers.
#include "kernels/reshape.h"

#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>

#include "timing.h"

namespace {

using namespace taut;
using bench::seconds_for;

Kernel build_reshape(bool is_tuned) {
  const kernels::Reshape reshape;
  return build(reshape.staged(find_target(), is_tuned), reshape.arguments());
}

// The two take turns on the same arrays, and their best times are compared. memcpy always has one thread.
void reshape(benchmark::State& state) {
  setenv("TAUT_NUM_THREADS", std::to_string(state.range(0)).c_str(), 1);
  const Kernel kernel = build_reshape(state.range(1) != 0);
  const Array in({1, 16, 16000, 21}, DType::f16), out({1, 256000, 21}, DType::f16);
  const auto from = in.values<uint16_t>(), to = out.values<uint16_t>();
  std::ranges::generate(from, std::minstd_rand());
  kernel(in, out);
  if (!std::ranges::equal(from, to)) return state.SkipWithError("the output differs from the input");

  double best_kernel = HUGE_VAL, best_memcpy = HUGE_VAL;
  while (state.KeepRunning()) {
    best_memcpy = std::min(best_memcpy, seconds_for([&] { std::memcpy(to.data(), from.data(), from.size_bytes()); }));
    const double seconds = seconds_for([&] { kernel(in, out); });
    best_kernel = std::min(best_kernel, seconds);
    state.SetIterationTime(seconds);
  }
  state.counters["memcpy_ms"] = 1e3 * best_memcpy;
  state.counters["times_memcpy"] = best_kernel / best_memcpy;
}
BENCHMARK(reshape)
    ->ArgNames({"threads", "tuned"})
    ->ArgsProduct({{1, 2}, {0, 1}})
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

void compile_reshape(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(build_reshape(false));
}
BENCHMARK(compile_reshape)->Unit(benchmark::kMillisecond);

}  // namespace
