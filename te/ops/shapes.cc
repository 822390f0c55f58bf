// Operators that change only the shape, or that need nothing but sizes.
#include <cmath>

#include "runtime/float_settings.h"
#include "te/ops/call.h"
#include "te/ops/extents.h"

namespace taut::op {
namespace {

// product_of(dividend) / product_of(divisor), without the factors that they share: a size may be 0.
Expr ratio(Tuple dividend, const Tuple& divisor) {
  Tuple rest;
  for (const Expr& factor : divisor) {
    const auto same = std::ranges::find_if(dividend, [&](const Expr& other) { return other.same_as(factor); });
    if (same == dividend.end()) {
      rest.push_back(factor);
    } else {
      dividend.erase(same);
    }
  }
  return product_of(dividend) / product_of(rest);
}

// The index into the shape `from` of the element that has this index in `to`, by way of its number in row-major order.
// Between (2, 6) and (3, 4):
//
//   (i, j)    becomes    ((i * 4 + j) / 6, (i * 4 + j) % 6)
Tuple renumbered(const Tuple& i, const Tuple& from, const Tuple& to) {
  Expr flat = taut::cast(DType::i64, 0);
  for (size_t d = 0; d < to.size(); ++d) flat = (flat * to[d]) + i[d];
  Tuple index;
  for (size_t d = 0; d < from.size(); ++d) {
    const Expr stride = product_of(part_of(from, d + 1, from.size()));
    index.push_back(d == 0 ? flat / stride : flat / stride % from[d]);
  }
  return index;
}

// Reads x as if it had this shape. The simplifier takes a division by constants apart, but not one by sizes. So with
// sizes, the axes that both shapes start or end with stay out of it: (n * m, 64) reads (n, m, 64) at (i / m, i % m, j).
Element in_row_major_order(const Tensor& x, const Tuple& shape) {
  const Tuple& own = x.shape();
  const bool has_sizes = !std::ranges::all_of(own, [](const Expr& extent) { return extent.as_int().has_value(); });
  const size_t most = has_sizes ? std::min(own.size(), shape.size()) : 0;
  size_t head = 0;
  size_t tail = 0;
  while (head < most && own[head].same_as(shape[head])) ++head;
  while (head + tail < most && own[own.size() - 1 - tail].same_as(shape[shape.size() - 1 - tail])) ++tail;
  const auto middle = [=](const Tuple& whole) { return part_of(whole, head, whole.size() - tail); };
  return [=](const Tuple& i) {
    const Tuple between = renumbered(middle(i), middle(x.shape()), middle(shape));
    return x(joined({part_of(i, 0, head), between, part_of(i, i.size() - tail, i.size())}));
  };
}

// without({a, b, c}, {false, true, false}) is {a, c}.
Tuple without(const Tuple& whole, const std::vector<bool>& dropped) {
  Tuple rest;
  for (size_t d = 0; d < whole.size(); ++d) {
    if (!dropped[d]) rest.push_back(whole[d]);
  }
  return rest;
}

// The inverse of `without`, with `filler` in the flagged places.
Tuple with_filler(const Tuple& rest, const std::vector<bool>& added, const Expr& filler) {
  Tuple whole;
  auto next = rest.begin();
  for (const bool is_added : added) whole.push_back(is_added ? filler : *next++);
  return whole;
}

// How many steps of a range there are, if one of its numbers is a float.
Expr count_of_floats(const Call& call, const Expr& begin, const Expr& end, const Expr& step) {
  const auto number = [](const Expr& e) { return as_number(e).value_or(NAN); };
  const detail::DefaultFloatSettings default_floats;
  const double count = std::ceil((number(end) - number(begin)) / number(step));
  if (!(std::abs(count) < 0x1p62)) {
    call.refuse("a range with floats needs finite constants, and a step other than 0", "scale a range of integers");
  }
  return static_cast<int64_t>(std::max(count, 0.0));
}

}  // namespace

Tensor full(const Shape& shape, const Expr& value, DType type, Location where) {
  const Call call("full", {}, where);
  const Expr element = taut::cast(type, Operand(value, where));
  return call.define({{"value", element}, {"dtype", type}}, shape.extents,
                     [&](const Tuple& /*index*/) { return element; });
}

Tensor arange(const Expr& begin, const Expr& end, const Expr& step, DType type, Location where) {
  const Call call("arange", {}, where);
  const Tuple range{begin, end, step};
  const bool has_float = std::ranges::any_of(range, [](const Expr& e) { return e.defined() && is_float(e.dtype()); });
  if (!has_float && call.integer(step).as_int() == 0) call.refuse("the step is 0", "give a positive or a negative one");
  const Expr count = has_float ? count_of_floats(call, begin, end, step)
                               : length_of_range(call, call.integer(begin), call.integer(end), call.integer(step));
  const TypedAttributes attributes{{"begin", begin}, {"end", end}, {"step", step}, {"dtype", type}};
  const auto exact = [&](const Expr& e) { return has_float ? taut::cast(DType::f64, e) : call.integer(e); };
  // The product may wrap, but the sum lies in the range, and so comes out right.
  return call.define(attributes, {count},
                     [&](const Tuple& i) { return taut::cast(type, exact(begin) + (exact(i[0]) * exact(step))); });
}

Tensor size(const Tensor& x, Location where) {
  return Call("size", {x}, where).define({{"index_type", DType::i64}}, {}, [&](const Tuple& /*index*/) {
    return product_of(x.shape());
  });
}

Tensor shape_of(const Tensor& x, Location where) {
  const Call call("shape_of", {x}, where);
  return call.define({{"index_type", DType::i64}}, {x.rank()}, [&](const Tuple& i) {
    Expr extent = x.rank() == 0 ? call.integer(0) : x.shape().back();
    for (int d = x.rank() - 2; d >= 0; --d) extent = select(i[0] == d, x.shape()[d], extent);
    return extent;
  });
}

Tensor reshape(const Tensor& x, const Shape& shape, Location where) {
  Call call("reshape", {x}, where);
  Tuple extents = call.integers(shape);
  // An extent of -1 is open: it takes what the others leave.
  const auto is_open = [](const Expr& extent) { return extent.as_int() == -1; };
  const auto is_zero = [](const Expr& extent) { return extent.as_int() == 0; };
  if (const auto open = std::ranges::find_if(extents, is_open); open != extents.end()) {
    Tuple others = extents;
    if (std::erase_if(others, is_open) > 1 || std::ranges::any_of(others, is_zero)) {
      call.refuse(fmt::format("the -1 in {} could stand for any extent", detail::shape_text(extents)),
                  "use it once, and not beside a 0");
    }
    *open = ratio(x.shape(), others);
  }
  const Expr present = product_of(x.shape());
  if (const Expr wanted = product_of(extents); !wanted.same_as(present)) {
    const std::string target = detail::escape_braces(detail::shape_text(shape.extents));
    call.expect(wanted == present, "{} elements do not fill the shape " + target, {present},
                "keep the number of elements, or write -1 for one extent");
  }
  return call.define({{"shape", shape.extents}}, extents, in_row_major_order(x, extents));
}

Tensor flatten(const Tensor& x, Location where) {
  const Call call("flatten", {x}, where);
  const Tuple shape{product_of(x.shape())};
  return call.define({}, shape, in_row_major_order(x, shape));
}

Tensor batch_flatten(const Tensor& x, int64_t axis, Location where) {
  const Call call("batch_flatten", {x}, where);
  const int d = axis == x.rank() ? x.rank() : call.axis(axis, x.rank());
  const Tuple shape{product_of(part_of(x.shape(), 0, d)), product_of(part_of(x.shape(), d, x.rank()))};
  return call.define({{"axis", d}}, shape, in_row_major_order(x, shape));
}

Tensor squeeze(const Tensor& x, const std::vector<int64_t>& axes, Location where) {
  Call call("squeeze", {x}, where);
  std::vector<bool> dropped = call.axes(axes, x.rank());
  for (int d = 0; d < x.rank(); ++d) {
    const Expr& extent = x.shape()[d];
    if (axes.empty()) dropped[d] = extent.as_int() == 1;
    if (dropped[d]) call.expect(extent == 1, "axis {} has extent {}", {d, extent}, "name only axes of extent 1");
  }
  return call.define({{"axes", flagged(dropped)}}, without(x.shape(), dropped),
                     [&](const Tuple& i) { return x(with_filler(i, dropped, 0)); });
}

Tensor expand_dims(const Tensor& x, const std::vector<int64_t>& axes, Location where) {
  const Call call("expand_dims", {x}, where);
  const std::vector<bool> added = call.axes(axes, x.rank() + static_cast<int>(axes.size()));
  return call.define({{"axes", flagged(added)}}, with_filler(x.shape(), added, 1),
                     [&](const Tuple& i) { return x(without(i, added)); });
}

Tensor transpose(const Tensor& x, const std::vector<int64_t>& axes, Location where) {
  const Call call("transpose", {x}, where);
  if (const std::vector<bool> named = call.axes(axes, x.rank()); !axes.empty() && axes.size() != named.size()) {
    call.refuse(fmt::format("{} of the {} axes are named", axes.size(), x.rank()), "name each once");
  }
  std::vector<int64_t> order;
  Tuple shape;
  for (int d = 0; d < x.rank(); ++d) {
    order.push_back(call.axis(axes.empty() ? -1 - d : axes[d], x.rank()));
    shape.push_back(x.shape()[order.back()]);
  }
  return call.define({{"axes", order}}, shape, [&](const Tuple& i) {
    Tuple index(x.rank());
    for (int d = 0; d < x.rank(); ++d) index[order[d]] = i[d];
    return x(index);
  });
}

Tensor broadcast_to(const Tensor& x, const Shape& shape, Location where) {
  Call call("broadcast_to", {x}, where);
  const Tuple extents = call.integers(shape);
  call.expect_broadcast(x.shape(), extents);
  return call.define({{"shape", extents}}, extents, [&](const Tuple& i) { return broadcast_read(x, i); });
}

std::vector<Expr> broadcast_shapes(const Shape& a, const Shape& b, Location where) {
  Call call("broadcast_shapes", {}, where);
  return call.broadcast(call.integers(a), call.integers(b));
}

}  // namespace taut::op
