// What release 0.2 adds for accelerators: intrinsics, copy engines and rings. And clone_in.
#include "expect.h"

using namespace taut;

namespace {

Tensor doubled(const Tensor& x, const Name& name) {
  return compute(x.shape(), [&](Expr i) { return x(i) * 2; }, name);
}

void engines() {
  const int32_t from[2] = {1, 2};
  int32_t to[2] = {};
  const SimulatedCopyEngine simulated("simulated", CopyEngineOptions{.max_levels = 1});
  const CopyEngine engine(
      "own", [&](const Transfer& transfer) { return simulated.start(transfer); },
      [&](int64_t ticket) { simulated.wait(ticket); });
  const Transfer::Level level{.count = 2, .source_stride = 1, .destination_stride = 1};
  engine.wait(
      engine.start({.source = from, .destination = to, .element_bytes = 4, .burst_elements = 1, .levels = {level}}));
  expect(to[1] == 2 && engine.name() == "own" && !CopyEngine().defined());
  expect(simulated.transfers().size() == 1 && simulated.in_flight() == 0 && simulated.most_in_flight() == 1);
}

void schedules() {
  const IntrinsicFunction function = [](const std::vector<BufferWindow>& inputs, const BufferWindow& output) {
    expect(output.data && output.dtype == DType::i32 && output.extents[0] == 2 && output.strides[0] == 1);
    for (int i = 0; i < 2; ++i) output.at<int32_t>(i) = 2 * inputs[0].at<int32_t>(i);
  };
  const Tensor pair = placeholder({2}, DType::i32);
  const Intrinsic twice(doubled(pair, "twice"), {pair}, function, IntrinsicOptions{.tolerance = 0});
  const SimulatedCopyEngine engine;

  const Tensor a = placeholder({3}, DType::i32), b = doubled(a, "B"), c = doubled(b, "C");
  Schedule s({b, c}), again({b, c});
  const Tensor clone = s.clone_in(b, {c});
  const Tensor staged = s.cache_read(clone, "local", {c});
  const auto [outer, inner] = s[c].split(c.axis(0), 2);
  s[c].tensorize(inner, twice);
  s[staged].compute_at(s[c], outer).copy_with(engine).ring_buffer(2);
  again.replay(s.trace(), ReplayOptions{.intrinsics = {twice}, .engines = {engine}});

  const Array once({3}, DType::i32), result({3}, DType::i32);
  build(again, {a, b, c})(array<int32_t>({3}, {1, 2, 3}), once, result);
  expect(result.values<int32_t>()[2] == 12 && twice.name() == "twice" && !Intrinsic().defined());
}

}  // namespace

int main() {
  engines();
  schedules();
}
