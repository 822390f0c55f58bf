// What release 0.2 adds to the library of operators.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor bits = constant(array<int32_t>({2}, {12, 5}));
  expect(holds(op::bitwise_xor(op::bitwise_and(bits, 6), op::bitwise_or(bits, 1)), {9, 1}));
  expect(holds(op::shift_right(op::shift_left(op::bitwise_not(bits), 2), 1), {-26, -12}));
  expect(holds(op::pow(bits, 2), {144, 25}));

  const Tensor zero = op::full({1}, 0, DType::f32);
  for (const auto function : {op::expm1, op::log1p, op::tan, op::sinh, op::asin, op::atan, op::asinh, op::atanh}) {
    expect(holds(function(zero, Location::current()), {0}));
  }
  const Tensor one = op::cosh(zero);
  expect(holds(op::concat({op::acos(one), op::acosh(one), op::atan2(zero, one)}), {0, 0, 0}));

  const Tensor line = constant(array<float>({1, 1, 2}, {1, 2}));
  const op::ConvTransposeOptions options{
      .strides = {2}, .dilations = {1}, .pad_before = {1}, .pad_after = {0}, .output_padding = {1}, .groups = 1};
  expect(holds(op::conv_transpose(line, line, options), {2, 2, 4, 0}));
  expect(holds(op::argmax_pool(line, {2}), {1}));
}
