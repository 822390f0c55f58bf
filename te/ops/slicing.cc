// Operators that cut tensors up, put them together, or extend them.
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/ops/call.h"
#include "te/ops/extents.h"
#include "te/tensor/definition.h"

namespace taut::op {
namespace {

// Callers write the greatest integer for "to the end". This is as good, and nothing overflows with it.
constexpr int64_t beyond_any_extent = detail::max_tensor_elements + 1;

// The positions first, first + step, ... that a slice takes from an axis.
struct SliceRange {
  Expr first, count;
};

// Python's rules. Along an axis of 5:
//
//   [1:-1]      a negative bound counts from the end       takes 1, 2, 3
//   [-100:100]  a bound is clamped, to 0 .. 5              takes 0, 1, 2, 3, 4
//   [::-2]      going backwards, it is clamped to -1 .. 4  takes 4, 2, 0
SliceRange range_of(const Call& call, const Slice& slice, const Expr& extent, int64_t step) {
  const Expr low = call.integer(step > 0 ? 0 : -1);
  const Expr high = extent + low;
  const auto position = [&](const Expr& given, const Expr& otherwise) {
    if (!given.defined()) return otherwise;
    Expr bound = call.integer(given);
    if (bound.as_int()) bound = clamp(bound, -beyond_any_extent, beyond_any_extent);
    return select(bound < 0, max(bound + extent, low), min(bound, high));
  };
  const Expr first = position(slice.begin, step > 0 ? low : high);
  const Expr end = position(slice.end, step > 0 ? high : low);
  // Division rounds down, so this is (end - first) / step rounded up.
  return {first, max(-((first - end) / step), 0)};
}

Tuple one_per_axis(const Call& call, const Tensor& x, const Shape& given, std::string_view what) {
  if (given.extents.size() != x.shape().size()) {
    call.refuse(fmt::format("`{}` has {} entries for {} axes", what, given.extents.size(), x.rank()),
                "give one per axis");
  }
  return call.integers(given);
}

// The position from which a padded element takes its value. It may lie outside the axis only for a constant.
// The select lets lowering give the inside loops of their own, which read densely and divide nothing.
Expr source_of_padding(const Expr& position, const Expr& extent, PadMode mode) {
  const auto outside = [&](const Expr& source) { return select(0 <= position && position < extent, position, source); };
  switch (mode) {
    case PadMode::constant: return position;
    case PadMode::edge: return clamp(position, 0, extent - 1);
    case PadMode::wrap: return outside(position % extent);
    case PadMode::reflect: {
      const Expr period = 2 * (extent - 1);  // a b c b | a b c b | ...
      return outside(min(position % period, period - (position % period)));
    }
  }
  detail::internal_error("there is no such PadMode");
}

// Finds the part that holds an element by bisection, so that n parts take log n comparisons. It chooses among those
// from `begin` up to `end`, of which part k starts at starts[k].
Expr element_of_parts(const std::vector<Tensor>& parts, const Tuple& starts, size_t begin, size_t end, int axis,
                      const Tuple& i) {
  if (end - begin == 1) return parts[begin](replaced(i, axis, i[axis] - starts[begin]));
  const size_t middle = (begin + end) / 2;
  return select(i[axis] < starts[middle], element_of_parts(parts, starts, begin, middle, axis, i),
                element_of_parts(parts, starts, middle, end, axis, i));
}

}  // namespace

Tensor tile(const Tensor& x, const Shape& repeats, Location where) {
  Call call("tile", {x}, where);
  const Tuple counts = one_per_axis(call, x, repeats, "repeats");
  Tuple shape;
  for (int d = 0; d < x.rank(); ++d) {
    call.expect(counts[d] >= 0, "the count {} is negative", {counts[d]}, "repeat 0 times or more");
    shape.push_back(product_of_extents(call, x.shape()[d], counts[d]));
  }
  return call.define({{"repeats", counts}}, shape, [&](Tuple i) {
    for (int d = 0; d < x.rank(); ++d) i[d] = i[d] % x.shape()[d];
    return x(i);
  });
}

Tensor concat(const std::vector<Tensor>& parts, int64_t axis, Location where) {
  Call call("concat", parts, where);
  if (parts.empty()) call.refuse("there is nothing to join", "give at least one tensor");
  const int along = call.axis(axis, parts[0].rank());
  Tuple shape = replaced(parts[0].shape(), along, call.integer(0));
  Tuple starts;
  Tuple lengths;
  for (const Tensor& part : parts) {
    if (part.rank() != parts[0].rank() || part.dtype() != parts[0].dtype()) {
      call.refuse("the parts differ in rank or in type", "use op::expand_dims or op::cast");
    }
    starts.push_back(shape[along]);
    lengths.push_back(part.shape()[along]);
    for (int d = 0; d < part.rank(); ++d) {
      const Expr& extent = part.shape()[d];
      shape[d] =
          d == along ? shape[d] + extent : call.same_extent(shape[d], extent, fmt::format("extents of axis {}", d));
    }
  }
  shape[along] = sum_of_extents(call, lengths);
  return call.define({{"axis", along}}, shape,
                     [&](const Tuple& i) { return element_of_parts(parts, starts, 0, parts.size(), along, i); });
}

std::vector<Tensor> split(const Tensor& x, const Shape& extents, int64_t axis, Location where) {
  Call call("split", {x}, where);
  const int along = call.axis(axis, x.rank());
  const Tuple lengths = call.integers(extents);
  Tuple starts{call.integer(0)};
  for (const Expr& length : lengths) starts.push_back(starts.back() + length);
  call.same_extent(sum_of_extents(call, lengths), x.shape()[along], "the sum of the parts and the extent of the axis");
  const auto body = [&] {
    std::vector<Tensor> parts;
    for (size_t k = 0; k < lengths.size(); ++k) {
      const auto element = [&](const Tuple& i) { return call.checked(x(replaced(i, along, i[along] + starts[k]))); };
      parts.push_back(call.compute(replaced(x.shape(), along, lengths[k]), element, std::to_string(k)));
    }
    return parts;
  };
  return call.define_results({{"axis", along}}, body);
}

Tensor slice(const Tensor& x, const std::vector<Slice>& slices, Location where) {
  const Call call("slice", {x}, where);
  std::vector<int64_t> axes;
  for (const Slice& one : slices) axes.push_back(one.axis);
  call.axes(axes, x.rank());  // Refuses an axis that is named twice.
  Tuple shape = x.shape();
  Tuple begin(x.rank(), call.integer(0));
  std::vector<int64_t> steps(x.rank(), 1);
  for (const Slice& one : slices) {
    if (one.step == 0) call.refuse("a step is 0", "give a positive or a negative one");
    const int d = call.axis(one.axis, x.rank());
    steps[d] = std::clamp(one.step, -beyond_any_extent, beyond_any_extent);
    const SliceRange taken = range_of(call, one, shape[d], steps[d]);
    begin[d] = taken.first;
    shape[d] = taken.count;
  }
  return call.define({{"begin", begin}, {"steps", steps}}, shape, [&](Tuple i) {
    for (int d = 0; d < x.rank(); ++d) i[d] = begin[d] + (i[d] * steps[d]);
    return x(i);
  });
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const PadOptions& options, Location where) {
  Call call("pad", {x}, where);
  const bool fills = options.mode == PadMode::constant;
  const Tensor value = fills ? call.add_input(options.value, x.dtype()) : Tensor();
  if (fills && (value.rank() != 0 || value.dtype() != x.dtype())) {
    call.refuse("the value is no scalar of the tensor's type", "use op::reshape or op::cast");
  }
  const Tuple leading = one_per_axis(call, x, before, "before");
  const Tuple trailing = one_per_axis(call, x, after, "after");
  Tuple shape;
  for (int d = 0; d < x.rank(); ++d) {
    shape.push_back(sum_of_extents(call, {leading[d], x.shape()[d], trailing[d]}));
    if (fills) continue;
    call.expect(x.shape()[d] > 0 || shape[d] <= 0, "axis {} is empty, so it has nothing to repeat", {d},
                "use PadMode::constant");
  }
  const TypedAttributes attributes{{"before", leading}, {"after", trailing}, {"mode", options.mode}};
  return call.define(attributes, shape, [&](Tuple i) {
    Expr is_inside = true;
    for (int d = 0; d < x.rank(); ++d) {
      if (leading[d].as_int() == 0 && trailing[d].as_int() == 0) continue;
      i[d] = i[d] - leading[d];
      is_inside = is_inside && i[d] >= 0 && i[d] < x.shape()[d];
      i[d] = source_of_padding(i[d], x.shape()[d], options.mode);
    }
    return fills ? select(is_inside, x(i), value()) : x(i);
  });
}

Expr padded_at(const Tensor& x, const Tuple& indices, const PadOptions& options, Location where) {
  const Call call("padded_at", {x}, where);
  Tuple index = one_per_axis(call, x, indices, "the index");
  const Expr is_inside = detail::lies_within(index, x.shape());
  for (int d = 0; d < x.rank(); ++d) index[d] = source_of_padding(index[d], x.shape()[d], options.mode);
  if (options.mode != PadMode::constant) return x(index, where);
  const Input& value = options.value;
  return select(Operand(is_inside, where), x(index, where),
                value.tensor.defined() ? value.tensor({}, where) : value.scalar);
}

}  // namespace taut::op
