// Operators that rank what lies along an axis.
#include <cmath>
#include <numeric>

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

// Fills `positions` with the start of the sorted order of each line of `keys` along an axis. NaN is the greatest key,
// and equals keep their order.
template <class Key>
void sort_lines(const Array& keys, const Array& positions, int axis, Order order) {
  const std::vector<int64_t>& shape = keys.shape();
  const int64_t length = shape[axis];
  const int64_t k = positions.shape()[axis];
  const int64_t stride = std::accumulate(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());
  // Where element j of a line lies, in an array whose lines have this extent.
  const auto offset = [&](int64_t line, int64_t j, int64_t extent) {
    return (((line / stride * extent) + j) * stride) + (line % stride);
  };
  const std::span<Key> in = keys.values<Key>();
  const std::span<int64_t> out = positions.values<int64_t>();
  const auto is_below = [](Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  // A symbolic k may exceed the length. The stages that read the positions report that.
  const int64_t sorted = std::min(k, length);

  std::vector<int64_t> ranking;
  for (int64_t line = 0; line * k < positions.size(); ++line) {
    const auto key = [&](int64_t j) { return in[offset(line, j, length)]; };
    ranking.resize(length);
    std::iota(ranking.begin(), ranking.end(), 0);
    std::partial_sort(ranking.begin(), ranking.begin() + sorted, ranking.end(), [&](int64_t a, int64_t b) {
      if (is_below(key(a), key(b))) return order == Order::ascending;
      if (is_below(key(b), key(a))) return order == Order::descending;
      return a < b;
    });
    for (int64_t j = 0; j < k; ++j) out[offset(line, j, k)] = j < sorted ? ranking[j] : 0;
  }
}

struct Sorter {
  DType key;
  void (*sort)(const Array& keys, const Array& positions, int axis, Order order);
};

// Keys are widened to one of three types, which hold the values of all others.
Sorter sorter_for(DType type) {
  if (is_float(type)) return {DType::f64, sort_lines<double>};
  if (type == DType::u64) return {DType::u64, sort_lines<uint64_t>};
  return {DType::i64, sort_lines<int64_t>};
}

// The sort is an extern stage.
Tensor sorted_positions(const Call& call, const Tensor& x, const Tuple& shape, int axis, Order order, Location where) {
  const auto [key, sort] = sorter_for(x.dtype());
  const Tensor keys = call.compute(x.shape(), [&](const Tuple& i) { return taut::cast(key, x(i)); }, "keys");
  const auto run = [=](const std::vector<Array>& in, const std::vector<Array>& out) {
    sort(in[0], out[0], axis, order);
  };
  return extern_stage(shape, {DType::i64}, {keys}, run, "topk.sort", where)[0];
}

}  // namespace

Tensor argmax(const Tensor& x, int64_t axis, const ArgOptions& options, Location where) {
  return position_of_best("argmax", Order::descending, x, axis, options, where);
}

Tensor argmin(const Tensor& x, int64_t axis, const ArgOptions& options, Location where) {
  return position_of_best("argmin", Order::ascending, x, axis, options, where);
}

std::pair<Tensor, Tensor> topk(const Tensor& x, const Expr& k, int64_t axis, const TopkOptions& options,
                               Location where) {
  Call call("topk", {x}, where);
  const int along = call.axis(axis, x.rank());
  const Expr extent = x.shape()[along];
  const Expr count = call.integer(k);
  call.expect(count >= 0 && count <= extent, "k is {}, but the axis has extent {}", {count, extent},
              "choose k from 0 to the extent");
  expect_index_type(call, options.index_type, extent);
  const Tuple shape = replaced(x.shape(), along, count);
  const auto body = [&] {
    const Tensor sorted = sorted_positions(call, x, shape, along, options.order, where);
    // The compiler cannot see into the sort. This tells it where the positions lie.
    const auto position = [&](const Tuple& i) { return clamp(sorted(i), 0, extent - 1); };
    const auto value = [&](const Tuple& i) { return call.checked(x(replaced(i, along, position(i)))); };
    const auto index = [&](const Tuple& i) { return call.checked(taut::cast(options.index_type, position(i))); };
    return std::vector{call.compute(shape, value, "values"), call.compute(shape, index, "indices")};
  };
  const TypedAttributes attributes{
      {"k", count}, {"axis", along}, {"order", options.order}, {"index_type", options.index_type}};
  const std::vector<Tensor> results = call.define_results(attributes, body);
  return {results[0], results[1]};
}

}  // namespace taut::op
