// What release 0.2 adds to expressions.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor x = constant(array<uint8_t>({2}, {200, 3}));
  const auto each = [&](const std::function<Expr(Expr)>& f) { return compute({2}, [&](Expr i) { return f(x(i)); }); };
  expect(holds(each([](Expr e) { return ((e & 15) | (e >> 4)) ^ (~e << 7); }), {140, 3}));
  expect(holds(each([](Expr e) { return popcount(bitcast(DType::u32, cast(DType::f32, e))); }), {5, 2}));
  expect(holds(each([](Expr e) { return saturating_add(e, 100) - saturating_sub(e, 100); }), {155, 103}));
  expect(holds(each([](Expr e) { return saturating_cast(DType::i8, widening_mul(e, e)); }), {127, 9}));
  expect(holds(each([](Expr e) { return cast(DType::i16, widening_add(e, e)) + widening_sub(e, 255); }), {345, -246}));

  const Axis k = reduce_axis(2);
  const Tensor below_the_most = each([&](Expr e) { return reduce_max(x(k), {k}) - e; });
  expect(stages_of(below_the_most).size() == 2 && holds(below_the_most, {0, 197}));
}
