// The converters whose results have an extent that comes from data. Each flags what it selects, counts the flags, which
// cuts the model, and then lists their positions:
//
//   flags 0 1 1 0 1    count 3    slots 0 0 1 2 2    positions 1 2 4
#include <fmt/format.h>
#include <taut/recur.h>

#include "onnx/operators.h"

namespace taut::importer {
namespace {

// The positions of the flags along the last axis, in `count` places for each line. Places that are left over hold 0.
Tensor listed_positions(const Tensor& flags, const Expr& count) {
  const Tensor slots = op::cumsum(op::cast(flags, DType::i64), -1, {.exclusive = true});
  Tuple shape = flags.shape();
  shape.back() = count + 1;  // The last place takes all that are not flagged.
  const Tensor listed = scatter(op::full(shape, 0, DType::i64), flags.shape(), [&](const Tuple& i) {
    Tuple at = i;
    at.back() = select(flags(i), clamp(slots(i), 0, count), count);
    return Update{at, i.back()};
  });
  shape.back() = count;
  return compute(shape, [&](const Tuple& i) { return listed(i); });
}

// The positions of the true elements of a vector. `kept` is as for `size_from`.
Tensor flagged_positions(const Node& node, Tensor flags, std::vector<Tensor*> kept = {}) {
  kept.push_back(&flags);
  const Expr count = size_from(node, op::reduce_sum(op::cast(flags, DType::i64)), kept);
  return listed_positions(flags, count);
}

// The index of the element at a position in row-major order.
Tuple unravelled(Expr position, const Tuple& shape) {
  Tuple index(shape.size());
  for (size_t d = shape.size(); d-- > 0; position = position / shape[d]) {
    index[d] = d == 0 ? position : position % shape[d];
  }
  return index;
}

// options[k], for a k that is a loop's variable.
Expr one_of(const Tuple& options, const Expr& k) {
  Expr chosen = cast(DType::i64, 0);
  for (int n = 0; n < std::ssize(options); ++n) chosen = select(k == n, options[n], chosen);
  return chosen;
}

Tensors non_zero(const Node& node) {
  const Tensor x = node.input(0);
  const Tensor positions = flagged_positions(node, op::flatten(op::cast(x, DType::boolean)));
  return {compute({x.rank(), positions.shape()[0]},
                  [&](const Expr& d, const Expr& j) { return one_of(unravelled(positions(j), x.shape()), d); })};
}

// Input 0 and the attribute "axis". Without one, the input is flattened.
std::pair<Tensor, int> slices_of(const Node& node) {
  const Tensor x = node.input(0);
  return node.has_attribute("axis") ? std::pair(x, axis_of(node, 0, x.rank())) : std::pair(op::flatten(x), 0);
}

Tensors compress(const Node& node) {
  const auto [x, axis] = slices_of(node);
  const Tensor condition = node.input(1);
  if (condition.rank() != 1 || condition.dtype() != DType::boolean) {
    throw Error("its condition must be a vector of booleans");
  }
  // ONNX Runtime ignores the part of a condition that lies beyond the input.
  return {op::gather(x, flagged_positions(node, op::slice(condition, {{.end = x.shape()[axis]}})), axis)};
}

// The stable order of the rows of a matrix, by one sort for each column, from the last to the first.
Tensor lexicographic_order(const Tensor& rows) {
  const Expr count = rows.shape()[0];
  const auto by_column = [&](const Expr& column, const Tensor& order) {
    const Tensor keys = compute({count}, [&](const Expr& j) { return rows(order(j), column); });
    return op::gather(order, op::topk(keys, count, 0, {.order = op::Order::ascending}).second);
  };
  if (rows.shape()[1].as_int() == 1) return by_column(0, op::arange(0, count));
  return recur(rows.shape()[1], op::arange(0, count),
               [&](const Expr& t, const Tensors& order) { return by_column(rows.shape()[1] - 1 - t, order[0]); })[0];
}

Tensor inverse_permutation(const Tensor& order) {
  return op::scatter_elements(order, order, op::arange(0, order.shape()[0]));
}

// Sorts the slices, so that equal ones form runs.
Tensors unique(const Node& node) {
  const auto [x, axis] = slices_of(node);
  Integers axes = axes_between(0, x.rank());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Tensor rows = op::batch_flatten(op::transpose(x.dtype() == DType::boolean ? op::cast(x, DType::u8) : x, axes));
  const Expr length = rows.shape()[0];
  Tensor order = lexicographic_order(rows);
  Tensor starts_run = compute({length}, [&](const Expr& j) {
    const Axis column = reduce_axis(rows.shape()[1]);
    const Expr a = rows(order(max(j - 1, 0)), column);
    const Expr b = rows(order(j), column);
    return j == 0 || reduce_max(cast(DType::u8, a != b && (a == a || b == b)), {column}) != 0;
  });
  const Tensor starts = flagged_positions(node, starts_run, {&order, &starts_run});
  const Expr count = starts.shape()[0];
  Tensor firsts = op::gather(order, starts);
  Tensor runs =
      op::gather(op::subtract(op::cumsum(op::cast(starts_run, DType::i64), 0), 1), inverse_permutation(order));
  Tensor lengths =
      compute({count}, [&](const Expr& k) { return select(k + 1 < count, starts(k + 1), length) - starts(k); });
  if (!flag(node, "sorted", true)) {
    const auto [ascending, by_first] = op::topk(firsts, count, 0, {.order = op::Order::ascending});
    firsts = ascending;
    runs = op::gather(inverse_permutation(by_first), runs);
    lengths = op::gather(lengths, by_first);
  }
  return {op::gather(x, firsts, axis), firsts, runs, lengths};
}

// The least and the greatest coordinate of a box along one axis, and then those along the other.
Tuple edges_of_box(const std::function<Expr(int)>& number, bool is_centered) {
  Tuple edges;
  for (int d = 0; d < 2; ++d) {
    edges.push_back(is_centered ? number(d) - (number(2 + d) / 2) : min(number(d), number(2 + d)));
    edges.push_back(is_centered ? number(d) + (number(2 + d) / 2) : max(number(d), number(2 + d)));
  }
  return edges;
}

// Whether the intersection over the union exceeds a threshold.
Expr boxes_overlap(const Tuple& a, const Tuple& b, const Expr& threshold) {
  const auto area = [](const Tuple& box) { return (box[1] - box[0]) * (box[3] - box[2]); };
  const auto shared = [&](int k) { return max(min(a[k + 1], b[k + 1]) - max(a[k], b[k]), 0); };
  const Expr intersection = shared(0) * shared(2);
  return intersection > 0 && intersection / (area(a) + area(b) - intersection) > threshold;
}

// Only the boxes with a score above the threshold take part, sorted by it. In each round, every class of every image
// chooses its first open box and drops those that overlap it.
Tensors non_max_suppression(const Node& node) {
  if (node.input(1).rank() != 3) throw Error("its scores must have three axes");
  const Tensor scores = node.input(1);
  const auto& [images, classes, length] = std::tie(scores.shape()[0], scores.shape()[1], scores.shape()[2]);
  const Tensor boxes = op::reshape(node.input(0), {images, length, 4});
  const auto has = [&](int k) { return node.has_input(k) && op::flatten(node.input(k)).shape()[0].as_int() != 0; };
  const auto scalar = [&](int k) { return has(k) ? op::reshape(node.input(k), {})() : Expr(0); };
  const Expr limit = scalar(2);
  const Expr threshold = scalar(3);
  const bool is_centered = flag(node, "center_point_box");

  Tensor counts = op::full({images, classes}, length, DType::i64);
  Tensor candidates = op::broadcast_to(op::arange(0, length), scores.shape());
  if (has(4)) {
    Tensor passes = op::greater(scores, op::reshape(node.input(4), {}));
    counts = op::reduce_sum(op::cast(passes, DType::i64), {2});
    const Expr most = size_from(node, op::maximum(op::reduce_max(counts), 0), {&passes, &counts});
    candidates = listed_positions(passes, most);
  }
  const Tuple shape = candidates.shape();
  const Tensor keys = compute(shape, [&](const Expr& n, const Expr& c, const Expr& j) {
    return select(j < counts(n, c), scores(n, c, candidates(n, c, j)), lowest(scores.dtype()));
  });
  Tensor ranked = op::gather_elements(candidates, op::topk(keys, shape[2]).second, 2);
  const Tensors edges = compute_tuple(shape, [&](const Tuple& i) {
    return edges_of_box([&](int k) { return boxes(i[0], ranked(i), k); }, is_centered);
  });
  const auto box = [&](const Tuple& i) { return Tuple{edges[0](i), edges[1](i), edges[2](i), edges[3](i)}; };

  enum : int32_t { dropped, chosen, open };
  const auto round = [&](const Expr& t, const Tensors& state) {
    const Tensor first = compute({images, classes}, [&](const Expr& n, const Expr& c) {
      const Axis j = reduce_axis(shape[2]);
      return reduce_min(select(state[0](n, c, j) == +open, cast(DType::i32, j), highest(DType::i32)), {j});
    });
    return compute(shape, [&](const Tuple& i) {
      const Expr best = clamp(cast(DType::i64, first(i[0], i[1])), 0, shape[2] - 1);
      const Expr other = select(boxes_overlap(box({i[0], i[1], best}), box(i), threshold), +dropped, +open);
      return select(state[0](i) != +open, state[0](i),
                    select(t >= limit, +dropped, select(i[2] == best, +chosen, other)));
    });
  };
  const Tensor initial = compute(
      shape, [&](const Tuple& i) { return cast(DType::i32, select(i[2] < counts(i[0], i[1]), +open, +dropped)); });
  const Tensor verdicts = recur(shape[2], initial, round,
                                {.until = [](const Tensors& state) { return op::reduce_max(state[0])() < +open; }})[0];

  const Tensor positions = flagged_positions(node, op::flatten(op::equal(verdicts, +chosen)), {&ranked});
  return {compute({positions.shape()[0], 3}, [&](const Expr& j, const Expr& k) {
    const Tuple i = unravelled(positions(j), ranked.shape());
    return one_of({i[0], i[1], ranked(i)}, k);
  })};
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", {compress, {"axis"}, {1}}},
      {"NonMaxSuppression", {non_max_suppression, {"center_point_box"}, {0, 1, 2, 3, 4}}},
      {"NonZero", {non_zero, {}, {0}}},
      {"Unique", {unique, {"axis", "sorted"}, {0}}},
  };
}

}  // namespace taut::importer
