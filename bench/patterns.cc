// How the time of each graph pass grows with the graph. `per_operator` should not.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include <functional>
#include <vector>

namespace {

using namespace taut;
using pattern::is_op;
using pattern::Match;
using Graph = std::vector<Tensor>;

// A chain of blocks of ten operators. Each block has two paths, so as a tree it would double with every block.
Graph blocks(int64_t operators) {
  Tensor x = placeholder({4, 8}, DType::f32);
  for (int64_t k = 0; k < operators; k += 10) {
    const Tensor index = op::relu(op::argmax(x, 1, {.keep_dims = true}));
    const Tensor peak = op::gather_elements(x, index, 1);
    x = op::add(op::relu(op::multiply(x, peak)), op::tanh(op::negative(op::negative(op::exp(x)))));
  }
  return {x};
}

void time_pass(benchmark::State& state, const std::function<size_t(const Graph&)>& pass) {
  const Graph outputs = blocks(state.range(0));
  while (state.KeepRunning()) benchmark::DoNotOptimize(pass(outputs));
  state.counters["per_operator"] = {static_cast<double>(state.range(0)),
                                    benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void find_all(benchmark::State& state) {
  const pattern::Pattern sum = is_op("add", {is_op("tanh"), is_op("relu")}).has_dtype(DType::f32);
  time_pass(state, [&](const Graph& outputs) { return graph::find_all(outputs, sum).size(); });
}

void rewrite(benchmark::State& state) {
  const pattern::Pattern a = pattern::wildcard();
  const graph::Rule cancel{is_op("negative", {is_op("negative", {a})}), [&](const Match& m) { return m[a]; }};
  time_pass(state, [&](const Graph& outputs) { return graph::rewrite(outputs, {cancel}).size(); });
}

void partition(benchmark::State& state) {
  const pattern::Pattern layer = is_op("multiply").optional("relu");
  time_pass(state, [&](const Graph& outputs) { return graph::partition(outputs, layer, "fused").size(); });
}

void index_passes(benchmark::State& state) {
  time_pass(state, [](const Graph& outputs) { return graph::narrow_indices(graph::simplify_indices(outputs)).size(); });
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1'000)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
}

BENCHMARK(find_all)->Apply(sizes);
BENCHMARK(rewrite)->Apply(sizes);
BENCHMARK(partition)->Apply(sizes);
BENCHMARK(index_passes)->Apply(sizes);

}  // namespace
