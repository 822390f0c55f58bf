// What it costs to call a kernel that does next to nothing, with its arguments checked.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

namespace {

using namespace taut;

void trivial_call(benchmark::State& state) {
  const Tensor a = placeholder({1}, DType::f32, "A");
  const Tensor b = compute({1}, [&](Expr i) { return a(i) + 1; }, "B");
  const Kernel kernel = build(Schedule({b}), {a, b});
  const Array in({1}, DType::f32), out({1}, DType::f32);
  while (state.KeepRunning()) kernel(in, out);
}
BENCHMARK(trivial_call);

}  // namespace
