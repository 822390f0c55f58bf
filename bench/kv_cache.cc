// Appends one token of 8 heads x 128 to a KV cache of a given length, in place and by copying.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

namespace {

using namespace taut;

constexpr int64_t heads = 8, width = 128;

void append_by_concat(benchmark::State& state) {
  const int64_t length = state.range(0);
  const bool is_in_place = state.range(1) != 0;
  const Tensor past = placeholder({heads, size_var("n"), width}, DType::f32);
  const Tensor token = placeholder({heads, 1, width}, DType::f32), present = op::concat({past, token}, 1);
  const Schedule s({present});
  s[present].vectorize(s[present].split(present.axis(2), 16).second);
  BuildOptions options;
  if (is_in_place) options.in_place = {{past, present}};
  const Kernel kernel = build(s, {past, token, present}, options);

  const Array cache({heads, length + 8, width}, DType::f32), fresh({heads, 1, width}, DType::f32);
  const Array from = is_in_place ? cache.crop(1, 0, length) : cache.crop(1, 0, length).copy();
  const Array to = cache.crop(1, 0, length + 1);
  kernel(from, fresh, to);  // The first call on crops compiles code for them.
  while (state.KeepRunning()) kernel(from, fresh, to);
}
BENCHMARK(append_by_concat)->ArgNames({"length", "in_place"})->ArgsProduct({{16, 512, 8192}, {0, 1}});

void append_by_scatter(benchmark::State& state) {
  const int64_t length = state.range(0);
  const Tensor past = placeholder({heads, size_var("n"), width}, DType::f32);
  const Tensor token = placeholder({heads, width}, DType::f32), at = placeholder({}, DType::i64);
  const Tensor present =
      scatter(past, {heads, width}, [&](Expr h, Expr d) { return Update{{h, at(), d}, token(h, d)}; });
  const Kernel kernel = build(Schedule({present}), {past, token, at, present}, {.in_place = {{past, present}}});

  const Array cache({heads, length, width}, DType::f32), fresh({heads, width}, DType::f32);
  while (state.KeepRunning()) kernel(cache, fresh, length - 1, cache);
}
BENCHMARK(append_by_scatter)->ArgName("length")->Arg(16)->Arg(512)->Arg(8192);

}  // namespace
