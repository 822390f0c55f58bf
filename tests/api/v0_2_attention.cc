// Attention and the products of narrow integers, which release 0.2 adds.
#include "expect.h"

using namespace taut;

int main() {
  // All scores are equal, so each query gives the mean of the values that it sees.
  const Tensor zeros = op::full({1, 1, 2, 1}, 0, DType::f32);
  const Tensor values = constant(array<float>({1, 1, 2, 1}, {2, 6}));
  expect(holds(op::attention(zeros, zeros, values), {4, 4}));
  const op::AttentionOptions options{.scale = 1,
                                     .softcap = 0,
                                     .bias = zeros,
                                     .mask = op::equal(zeros, 0),
                                     .offset = 0,
                                     .before = 0,
                                     .after = 0,
                                     .sinks = op::full({1}, 0, DType::f32)};
  expect(holds(op::attention(zeros, zeros, values, options), {1, 3}));
  expect(holds(op::attention_scores(values, values), {4, 12, 12, 36}));

  const Tensor cosines = op::full({2}, 0, DType::f32), sines = op::full({2}, 1, DType::f32);
  const Tensor x = constant(array<float>({5}, {1, 2, 3, 4, 5}));
  expect(holds(op::rotary_embedding(x, cosines, sines), {-3, -4, 1, 2, 5}));
  expect(holds(op::rotary_embedding(x, cosines, sines, op::RotaryOptions{.interleaved = true}), {-2, 1, -4, 3, 5}));

  const Tensor bytes = constant(array<uint8_t>({1, 1, 2}, {200, 100}));
  expect(holds(op::widening_matmul(bytes, op::flatten(bytes)), {50000}));
  expect(holds(op::widening_conv(bytes, bytes, {.pad_before = {1}}), {20000, 50000}));
}
