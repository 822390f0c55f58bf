// What release 0.2 adds to expressions.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor x = constant(array<uint8_t>({2}, {200, 3}));
  const auto each = [&](const std::function<Expr(Expr)>& f) { return compute({2}, [&](Expr i) { return f(x(i)); }); };
  expect(holds(each([](Expr e) { return ((e & 15) | (e >> 4)) ^ (~e << 7); }), {140, 3}));
  expect(holds(each([](Expr e) { return popcount(bitcast(DType::u32, cast(DType::f32, e))); }), {5, 2}));
  expect(holds(each([](Expr e) { return saturating_add(e, 100) - saturating_sub(e, 100); }), {155, 103}));
  expect(relaxed_mul(cast(DType::bf16, 3), 2).dtype() == DType::f32);
  expect(holds(each([](Expr e) { return saturating_cast(DType::i8, widening_mul(e, e)); }), {127, 9}));
  expect(holds(each([](Expr e) { return cast(DType::i16, widening_add(e, e)) + widening_sub(e, 255); }), {345, -246}));

  const Axis k = reduce_axis(2);
  const Tensor below_the_most = each([&](Expr e) { return reduce_max(x(k), {k}) - e; });
  expect(stages_of(below_the_most).size() == 2 && holds(below_the_most, {0, 197}));

  expect(
      holds(compute({3}, [&](Expr i) { return op::padded_at(x, {i - 1}, {.mode = op::PadMode::wrap}); }), {3, 200, 3}));

  const Reducer doubling(0, [](Expr state, Expr value) { return (2 * state) + value; });
  const auto wide = [&](Expr t) { return cast(DType::i32, x(t)); };
  const Tensors one{op::full({}, 1, DType::i32)};
  const ScanOptions options{.reverse = true, .exclusive = false, .initial = one.all[0]};
  expect(holds(scan({2}, 0, doubling, wide, options, "filtered"), {210, 5}));
  expect(holds(scan_tuple({2}, 0, doubling, [&](Expr t) { return Tuple{wide(t)}; })[0], {200, 403}));
  expect(holds(op::cumsum(x, 0, op::CumsumOptions{.reverse = false, .exclusive = true}), {0, 200}));
}
