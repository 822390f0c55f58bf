// The operators of <taut/ops_math.h>, which release 0.2 adds.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor m = constant(array<float>({2, 2}, {1, 2, 3, 4}));
  expect(holds(op::einsum("ij,jk->ki", {m, m}), {7, 15, 10, 22}));
  expect(holds(op::reduce_logsumexp(m, {0}, {.keep_dims = true}), {3.1269, 4.1269}));
  expect(holds(op::cumprod(m, 1, {.reverse = true}), {2, 2, 12, 4}));
  expect(holds(op::rms_norm(m, 2, {.axis = 0, .epsilon = 1.5}), {0.6667, 1.3333, 2, 2.6667}));
  expect(holds(op::group_norm(m, 1, 2, 1, op::GroupNormOptions{.epsilon = 0}), {-1, 3, -1, 3}));
  expect(holds(op::floor(op::random_uniform({3}, 7, DType::f64)), {0, 0, 0}));
  expect(holds(op::equal(op::random_normal({2}, 7), op::random_normal({2}, 8)), {0, 0}));
}
