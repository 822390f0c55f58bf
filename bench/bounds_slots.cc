// Slots against the plain box, on vectorized schedules where the two differ.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "tests/support/bound_cases.h"

namespace {

using namespace taut;

constexpr int64_t lanes = 16;

// C, with its loops arranged, and the one at which P goes.
struct Reader {
  Schedule schedule;
  Tensor tensor;
  Axis at;
  std::vector<Tensor> indices = {};
};

struct Case {
  std::vector<int64_t> shape;  // Of P.
  Reader (*reader)(const Tensor& p);
};

Tensor copy_of(const Tensor& p) {
  return compute(p.shape(), [&](const std::vector<Expr>& i) { return p(i); }, "C");
}

// Forty rows from each of ten parts, which do not line up with the sixteen of the source.
Reader misaligned_rows(const Tensor& p) {
  const Tensor c = op::reshape(p, {1, *p.shape()[1].as_int() * *p.shape()[2].as_int(), p.shape()[3]});
  const Schedule s({c});
  const auto [part, row] = s[c].split_parts(c.axis(1), 10);
  const auto [outer, inner] = s[c].split(row, 40);
  s[c].reorder({outer, part, inner});
  return {s, c, outer};
}

Reader columns(const Tensor& p) {
  const Tensor c = op::reshape(p, {1250, 800});
  const Schedule s({c});
  const auto [outer, inner] = s[c].split(c.axis(1), 80);
  s[c].reorder({outer, c.axis(0), inner});
  return {s, c, outer};
}

template <int64_t Strip>
Reader fused_strips(const Tensor& p) {
  const Tensor c = copy_of(p);
  const Schedule s({c});
  const Axis strip = s[c].split(s[c].fuse({c.axis(0), c.axis(1)}), Strip).first;
  return {s, c, strip};
}

Reader gathered_rows(const Tensor& p) {
  const Tensor rows = placeholder({2048}, DType::i64, "X");
  const Tensor c = compute({2048, p.shape()[1]}, [&](Expr i, Expr j) { return p(rows(i), j); }, "C");
  const Schedule s({c});
  const Axis tile = s[c].split(c.axis(0), 64).first;
  return {s, c, tile, {rows}};
}

// The kernel, with arrays of its own.
struct Contender {
  Contender(const Case& compared, bool has_bias, bool keeps_box) {
    const Tensor a = placeholder(compared.shape, DType::f32, "A");
    const Tensor bias = placeholder({compared.shape.back()}, DType::f32, "bias");
    const Tensor p = compute(
        compared.shape, [&](const std::vector<Expr>& i) { return a(i) + (has_bias ? bias(i.back()) : 1); }, "P");
    const auto [s, c, at, indices] = compared.reader(p);
    s[p].compute_at(s[c], at);
    if (keeps_box) s[p].keep_box();
    for (const Stage& stage : {s[p], s[c]}) stage.vectorize(stage.split(stage.loops().back(), lanes).second);

    std::vector<Tensor> arguments{a};
    arguments.insert(arguments.end(), indices.begin(), indices.end());
    arguments.push_back(c);
    arrays = test::arrays_of({s, arguments, p, c});
    if (has_bias) {
      arguments.insert(arguments.begin(), bias);
      arrays.insert(arrays.begin(), Array(bias.shape(), DType::f32));
      for (float k = 0; float& value : arrays[0].values<float>()) value = ++k;
    }
    kernel = build(s, arguments);
    is_box = infer_bound(s).region(p).is_box();
  }

  double run() {
    const std::clock_t start = std::clock();
    kernel.run(arrays);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    best_seconds = std::min(best_seconds, seconds);
    return seconds;
  }

  Kernel kernel;
  std::vector<Array> arrays;
  bool is_box;
  double best_seconds = HUGE_VAL;
};

// The two take turns, and their best CPU times are compared.
void slots(benchmark::State& state, const Case& compared) {
  const bool has_bias = state.range(0) != 0;
  Contender slotted(compared, has_bias, false), boxed(compared, has_bias, true);
  if (slotted.is_box) return state.SkipWithError("the stage has no slots");
  while (state.KeepRunning()) {
    boxed.run();
    state.SetIterationTime(slotted.run());
  }
  if (!std::ranges::equal(slotted.arrays.back().values<float>(), boxed.arrays.back().values<float>())) {
    return state.SkipWithError("the two layouts give different results");
  }
  state.counters["slots_ms"] = 1e3 * slotted.best_seconds;
  state.counters["box_ms"] = 1e3 * boxed.best_seconds;
  state.counters["times_box"] = slotted.best_seconds / boxed.best_seconds;
}

void with_and_without_bias(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("bias")->Arg(0)->Arg(1)->Iterations(15)->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(slots, reshape_misaligned, {{1, 16, 2000, 32}, misaligned_rows})->Apply(with_and_without_bias);
BENCHMARK_CAPTURE(slots, reshape_columns, {{1000, 1000}, columns})->Apply(with_and_without_bias);
BENCHMARK_CAPTURE(slots, fuse_long_rows, {{1024, 1000}, fused_strips<48>})->Apply(with_and_without_bias);
// Here the box is hardly larger, so slots have little to gain and their addresses cost the most.
BENCHMARK_CAPTURE(slots, fuse_short_rows, {{10240, 100}, fused_strips<1024>})->Apply(with_and_without_bias);
BENCHMARK_CAPTURE(slots, gather_rows, {{30011, 64}, gathered_rows})->Apply(with_and_without_bias);

}  // namespace
