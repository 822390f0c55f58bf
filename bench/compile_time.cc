// How long `build` takes on graphs that have made other compilers take minutes.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include <functional>
#include <vector>

namespace {

using namespace taut;

void time_build(benchmark::State& state, const Schedule& s, const std::vector<Tensor>& arguments) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(build(s, arguments));
}

Tensor plus_one(const Tensor& source) {
  return compute(source.shape(), [&](const std::vector<Expr>& i) { return source(i) + 1; });
}

// One stage that applies a step to each element many times over.
void time_repeated_step(benchmark::State& state, const std::function<Expr(Expr so_far, Expr element)>& step) {
  const Tensor a = placeholder({64}, DType::f32);
  const Tensor b = compute({64}, [&](Expr i) {
    Expr e = a(i);
    for (int64_t k = 0; k < state.range(0); ++k) e = step(e, a(i));
    return e;
  });
  time_build(state, Schedule({b}), {a, b});
}

void vectorized_producer_of_a_symbolic_tile(benchmark::State& state) {
  const Tensor a = placeholder({size_var()}, DType::u8);
  const Tensor b = compute(a.shape(), [&](Expr i) { return a(i); });
  const Tensor c = compute(a.shape(), [&](Expr i) { return b(i); });
  const Schedule s({c});
  s[b].compute_at(s[c], s[c].split(c.axis(0), 256).first).vectorize(s[b].split(b.axis(0), 8).second);
  time_build(state, s, {a, c});
}

void chain_of_stages(benchmark::State& state) {
  const Tensor a = placeholder({4, 4}, DType::f32);
  Tensor last = a;
  for (int64_t k = 0; k < state.range(0); ++k) last = plus_one(last);
  time_build(state, Schedule({last}), {a, last});
}

void fused_reshape_there_and_back(benchmark::State& state) {
  const Tensor a = placeholder({5, 2, 3}, DType::f32);
  const Tensor there = op::reshape(a, {3, 10});
  const Tensor back = op::reshape(there, {5, 2, 3});
  const Schedule s({back});
  s[there].compute_inline();
  s[back].fuse(s[back].loops());
  time_build(state, s, {a, back});
}

void horner_polynomial(benchmark::State& state) {
  time_repeated_step(state, [](Expr so_far, Expr x) { return so_far * x + 1; });
}

void doubled_expression(benchmark::State& state) {
  time_repeated_step(state, [](Expr so_far, Expr) { return so_far + so_far; });
}

// Its graph has a node per stage and offset, so it grows with the square of the length.
void inlined_stencils(benchmark::State& state) {
  std::vector<Tensor> chain{placeholder({1000}, DType::f32)};
  for (int64_t k = 0; k < state.range(0); ++k) {
    const Tensor last = chain.back();
    chain.push_back(compute({last.shape()[0] - 2}, [&](Expr i) { return last(i) + last(i + 1) + last(i + 2); }));
  }
  const Schedule s({chain.back()});
  for (size_t k = 1; k + 1 < chain.size(); ++k) s[chain[k]].compute_inline();
  time_build(state, s, {chain.front(), chain.back()});
}

BENCHMARK(vectorized_producer_of_a_symbolic_tile)->Unit(benchmark::kMillisecond);
BENCHMARK(chain_of_stages)->Arg(70)->Arg(700)->Arg(7000)->Unit(benchmark::kMillisecond);
BENCHMARK(fused_reshape_there_and_back)->Unit(benchmark::kMillisecond);
BENCHMARK(horner_polynomial)->Arg(100)->Arg(1000)->Unit(benchmark::kMillisecond);
BENCHMARK(doubled_expression)->Arg(60)->Arg(600)->Unit(benchmark::kMillisecond);
BENCHMARK(inlined_stencils)->Arg(15)->Arg(30)->Unit(benchmark::kMillisecond);

}  // namespace
