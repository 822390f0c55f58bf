// A 4096 x 4096 matrix of 4-bit weights times a vector, against a pass that only reads the same bytes.
#include "kernels/four_bit_gemv.h"

#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "timing.h"

namespace {

using namespace taut;
using bench::seconds_for;

// No byte of the array is 0xff, so the search goes through all of it.
void read_all(const Array& array) {
  benchmark::DoNotOptimize(std::memchr(array.data(), 0xff, array.size() * byte_size(array.dtype())));
}

// The two take turns on one thread, and their best times are compared.
void four_bit_gemv(benchmark::State& state) {
  setenv("TAUT_NUM_THREADS", "1", 1);
  const kernels::FourBitGemv gemv(4096 / kernels::FourBitGemv::panel_rows, 4096 / kernels::FourBitGemv::group_size);
  const Kernel kernel = build(gemv.schedule(find_target()), gemv.arguments());
  std::vector<Array> arrays;
  for (const Tensor& tensor : gemv.arguments()) arrays.emplace_back(tensor.shape(), tensor.dtype());
  const Array &weights = arrays[0], &scales = arrays[1], &x = arrays[2];
  std::minstd_rand random;
  std::ranges::generate(weights.values<uint8_t>(), [&] { return random() % 0xff; });
  std::ranges::fill(scales.values<float>(), 0.125F);
  std::ranges::generate(x.values<float>(), [&] { return static_cast<float>(random() % 99) - 49; });

  double best_kernel = HUGE_VAL, best_read = HUGE_VAL;
  while (state.KeepRunning()) {
    best_read = std::min(best_read, seconds_for([&] { std::ranges::for_each(std::array{weights, scales}, read_all); }));
    const double seconds = seconds_for([&] { kernel.run(arrays); });
    best_kernel = std::min(best_kernel, seconds);
    state.SetIterationTime(seconds);
  }
  state.counters["read_ms"] = 1e3 * best_read;
  state.counters["times_read"] = best_kernel / best_read;
}
BENCHMARK(four_bit_gemv)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
