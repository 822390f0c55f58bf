// Operators that take their positions from a tensor of indices.
#include "runtime/refuse.h"
#include "te/ops/call.h"
#include "te/ops/index_reader.h"

namespace taut::op {
namespace {

// For the forms in which each index stands for one element.
void expect_elementwise(Call& call, const Tensor& data, const Tensor& indices, int axis) {
  if (indices.rank() != data.rank()) call.refuse("the data and the indices differ in rank", "use op::expand_dims");
  for (int d = 0; d < data.rank(); ++d) {
    const Tuple extents{indices.shape()[d], data.shape()[d]};
    if (d == axis || extents[0].same_as(extents[1])) continue;
    call.expect(extents[0] <= extents[1], "the indices have extent {} and the data only {}, on axis {}",
                joined({extents, {d}}), "slice the indices");
  }
}

// How many axes of the data each row of indices picks from.
int depth_of(const Call& call, const Tensor& indices, int64_t available) {
  const int64_t depth = indices.rank() == 0 ? -1 : indices.shape().back().as_int().value_or(-1);
  if (depth < 0 || depth > available) {
    call.refuse(fmt::format("the last extent of the indices must be a constant of at most {}", available),
                "put one coordinate for each indexed axis along the last axis");
  }
  return static_cast<int>(depth);
}

// Null where an update replaces the element.
std::function<Expr(Expr, Expr)> function_of(Combine combine, DType type) {
  // As in NumPy, a sum of booleans is their "or", and a product is their "and".
  if (type == DType::boolean && combine == Combine::add) combine = Combine::max;
  if (type == DType::boolean && combine == Combine::multiply) combine = Combine::min;
  switch (combine) {
    case Combine::assign: return {};
    case Combine::add: return [](const Expr& a, const Expr& b) { return a + b; };
    case Combine::multiply: return [](const Expr& a, const Expr& b) { return a * b; };
    case Combine::min: return [](const Expr& a, const Expr& b) { return min(a, b); };
    case Combine::max: return [](const Expr& a, const Expr& b) { return max(a, b); };
  }
  detail::internal_error("there is no such Combine");
}

// `target` gives the index into the data that an element of the updates goes to.
Tensor define_scatter(const Call& call, TypedAttributes attributes, const Tensor& data, const Tensor& updates,
                      Combine combine, const std::function<Tuple(const Tuple&)>& target, Location where) {
  if (updates.dtype() != data.dtype()) call.refuse("the data and the updates differ in type", "use op::cast");
  attributes["combine"] = combine;
  const ScatterOptions options{.combine = function_of(combine, data.dtype()), .algebra = Algebra::commutative};
  const auto update = [&](const Tuple& u) { return Update{target(u), call.checked(updates(u))}; };
  return call.define(attributes, [&] { return scatter(data, updates.shape(), update, options, {}, where); });
}

void expect_shape_of_updates(Call& call, const Tensor& updates, const Tuple& shape) {
  if (updates.shape().size() != shape.size()) {
    call.refuse("the updates must have the shape " + detail::shape_text(shape), "use op::broadcast_to");
  }
  for (size_t d = 0; d < shape.size(); ++d) {
    call.same_extent(updates.shape()[d], shape[d], fmt::format("on axis {} the updates' extent and the one needed", d));
  }
}

}  // namespace

Tensor gather(const Tensor& data, const Tensor& indices, int64_t axis, const GatherOptions& options, Location where) {
  const Call call("gather", {data, indices}, where);
  const int d = call.axis(axis, data.rank());
  const IndexReader reader(call, indices, {data.shape()[d]}, options.out_of_range);
  // The axes of the indices take the place of axis d.
  const Tuple shape = joined({part_of(data.shape(), 0, d), indices.shape(), part_of(data.shape(), d + 1, data.rank())});
  return call.define({{"axis", d}, {"out_of_range", options.out_of_range}}, shape, [&](const Tuple& i) {
    const Tuple at = part_of(i, d, d + indices.rank());
    const Tuple index = joined({part_of(i, 0, d), {reader.position(at)}, part_of(i, d + indices.rank(), i.size())});
    return reader.checked(data(index), at);
  });
}

Tensor gather_elements(const Tensor& data, const Tensor& indices, int64_t axis, const GatherOptions& options,
                       Location where) {
  Call call("gather_elements", {data, indices}, where);
  const int d = call.axis(axis, data.rank());
  expect_elementwise(call, data, indices, d);
  const IndexReader reader(call, indices, {data.shape()[d]}, options.out_of_range);
  return call.define({{"axis", d}, {"out_of_range", options.out_of_range}}, indices.shape(),
                     [&](const Tuple& i) { return reader.checked(data(replaced(i, d, reader.position(i))), i); });
}

Tensor gather_nd(const Tensor& data, const Tensor& indices, const GatherNdOptions& options, Location where) {
  Call call("gather_nd", {data, indices}, where);
  const int64_t batch = options.batch_dims;
  if (batch < 0 || batch > data.rank() || (batch > 0 && batch >= indices.rank())) {
    call.refuse(fmt::format("batch_dims is {}", batch), "count the leading axes that both tensors have");
  }
  const int depth = depth_of(call, indices, data.rank() - batch);
  for (int d = 0; d < batch; ++d) call.same_extent(indices.shape()[d], data.shape()[d], "the extents of a batch axis");
  const IndexReader reader(call, indices, part_of(data.shape(), batch, batch + depth), options.out_of_range);
  // Each row of the indices picks a slice: the axes of the data that come after those that it indexes.
  const int rows = indices.rank() - 1;
  const Tuple shape = joined({part_of(indices.shape(), 0, rows), part_of(data.shape(), batch + depth, data.rank())});
  return call.define({{"batch_dims", batch}, {"out_of_range", options.out_of_range}}, shape, [&](const Tuple& i) {
    const auto at = [&](int k) { return joined({part_of(i, 0, rows), {k}}); };
    Tuple index = part_of(i, 0, batch);
    for (int k = 0; k < depth; ++k) index.push_back(reader.position(at(k), k));
    Expr element = data(joined({index, part_of(i, rows, i.size())}));
    // The first coordinate's check goes outermost, so that it is the one reported.
    for (int k = depth - 1; k >= 0; --k) element = reader.checked(element, at(k), k);
    return element;
  });
}

Tensor scatter_elements(const Tensor& data, const Tensor& indices, const Tensor& updates, int64_t axis,
                        const UpdateOptions& options, Location where) {
  Call call("scatter_elements", {data, indices, updates}, where);
  const int d = call.axis(axis, data.rank());
  expect_elementwise(call, data, indices, d);
  expect_shape_of_updates(call, updates, indices.shape());
  const IndexReader reader(call, indices, {data.shape()[d]}, options.out_of_range);
  const auto target = [&](const Tuple& u) {
    return replaced(u, d, call.checked(reader.checked(reader.position(u), u)));
  };
  return define_scatter(call, {{"axis", d}, {"out_of_range", options.out_of_range}}, data, updates, options.combine,
                        target, where);
}

Tensor scatter_nd(const Tensor& data, const Tensor& indices, const Tensor& updates, const UpdateOptions& options,
                  Location where) {
  Call call("scatter_nd", {data, indices, updates}, where);
  const int depth = depth_of(call, indices, data.rank());
  const int rows = indices.rank() - 1;
  expect_shape_of_updates(call, updates,
                          joined({part_of(indices.shape(), 0, rows), part_of(data.shape(), depth, data.rank())}));
  const IndexReader reader(call, indices, part_of(data.shape(), 0, depth), options.out_of_range);
  const auto target = [&](const Tuple& u) {
    Tuple index;
    for (int k = 0; k < depth; ++k) {
      const Tuple at = joined({part_of(u, 0, rows), {k}});
      index.push_back(call.checked(reader.checked(reader.position(at, k), at, k)));
    }
    return joined({index, part_of(u, rows, u.size())});
  };
  return define_scatter(call, {{"out_of_range", options.out_of_range}}, data, updates, options.combine, target, where);
}

}  // namespace taut::op
