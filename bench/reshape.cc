// The reordered reshape of examples/reshape_reorder.cc, vectorized and threaded, against memcpy.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>

namespace {

using namespace taut;

Kernel build_reshape() {
  const Tensor src = placeholder({1, 16, 16000, 21}, DType::f16, "src");
  const Tensor dst = op::reshape(src, {1, 256000, 21});

  Schedule s({dst});
  const Tensor ub = s.cache_read(src, "local.UB", {dst});
  s[ub].storage_align(ub.axis(1), 16, 0).set_buffer_size(60000);

  const auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
  const auto [ub_outer, ub_inner] = s[dst].split(h_i, 40);
  s[dst].reorder({dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)}).parallel(ub_outer);
  s[ub].compute_at(s[dst], ub_outer);

  s[dst].vectorize(s[dst].split(s[dst].fuse({ub_inner, dst.axis(2)}), 32).second);
  s[ub].vectorize(s[ub].split(s[ub].fuse({ub.axis(2), ub.axis(3)}), 32).second);
  return build(s, {src, dst});
}

template <class Action>
double seconds_for(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  benchmark::ClobberMemory();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The two take turns on the same arrays, and their best times are compared. memcpy always has one thread.
void reshape(benchmark::State& state) {
  setenv("TAUT_NUM_THREADS", std::to_string(state.range(0)).c_str(), 1);
  const Kernel kernel = build_reshape();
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
BENCHMARK(reshape)->ArgName("threads")->Arg(1)->Arg(2)->UseManualTime()->Unit(benchmark::kMillisecond);

void compile_reshape(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(build_reshape());
}
BENCHMARK(compile_reshape)->Unit(benchmark::kMillisecond);

}  // namespace
