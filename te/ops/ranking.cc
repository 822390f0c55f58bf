// Operators that find the best value along an axis.
#include "te/ops/call.h"

namespace taut::op {
namespace {

// Keeps the better of two (value, position) pairs. Ties go by position, so that any order gives the same.
Tuple better_pair(const Tuple& a, const Tuple& b, Order order, Ties ties) {
  // NaN beats every number, in either order.
  const auto is_as_good = [&](const Expr& x, const Expr& y) {
    const Expr ranks = order == Order::descending ? x >= y : x <= y;
    return is_float(x.dtype()) ? ranks || x != x : ranks;
  };
  // b needs only to be as good if it wins ties, and must be better if it does not.
  const Expr wins_ties = ties == Ties::first ? b[1] < a[1] : b[1] > a[1];
  const Expr wins = select(wins_ties, is_as_good(b[0], a[0]), !is_as_good(a[0], b[0]));
  return {select(wins, b[0], a[0]), select(wins, b[1], a[1])};
}

// One reduction over (value, position) pairs, of which the position is the result.
Tensor position_of_best(std::string_view name, Order order, const Tensor& x, int64_t axis, const ArgOptions& options,
                        Location where) {
  Call call(name, {x}, where);
  const int along = call.axis(axis, x.rank());
  const Expr extent = x.shape()[along];
  call.expect(extent > 0, "axis {} is empty", {along}, "give it at least one element");
  expect_index_type(call, options.index_type, extent);
  // Narrow positions fill as many lanes as f32 values do.
  const DType counter = extent.as_int().value_or(INT64_MAX) <= INT32_MAX ? DType::i32 : DType::i64;
  // This survives only if all values are as bad, and then 0 is the first of them. Every state lies inside the axis.
  const Tuple worst{order == Order::descending ? lowest(x.dtype()) : highest(x.dtype()), taut::cast(counter, 0)};
  const Reducer best = Reducer::of_tuples(
      worst, [&](const Tuple& a, const Tuple& b) { return better_pair(a, b, order, options.ties); },
      Algebra::commutative,
      [&](const Tuple& state) { return Tuple{call.checked(taut::cast(options.index_type, state[1]))}; });
  const auto body = [&](const Tuple& i, const std::vector<Axis>& k) {
    return reduce_tuple(best, {x(i), taut::cast(counter, k[0])}, k, {}, where)[0];
  };
  const TypedAttributes attributes{
      {"axis", along}, {"keep_dims", options.keep_dims}, {"ties", options.ties}, {"index_type", options.index_type}};
  return call.define(attributes, [&] {
    return reduction(call, x.shape(), call.axes({along}, x.rank()), {.keep_dims = options.keep_dims}, body);
  });
}

}  // namespace

Tensor argmax(const Tensor& x, int64_t axis, const ArgOptions& options, Location where) {
  return position_of_best("argmax", Order::descending, x, axis, options, where);
}

Tensor argmin(const Tensor& x, int64_t axis, const ArgOptions& options, Location where) {
  return position_of_best("argmin", Order::ascending, x, axis, options, where);
}

}  // namespace taut::op
