#include "te/ops/indexing.h"

#include <unordered_set>

#include "te/ops/call.h"
#include "te/ops/index_reader.h"

namespace taut::op {
namespace {

OutOfRange mode_of(const TypedOperation& operation) { return operation.get<OutOfRange>("out_of_range"); }

// The first axis of the data that the indices pick from.
int64_t first_indexed_axis(const TypedOperation& operation) {
  if (operation.name == "scatter_nd") return 0;
  return operation.get<int64_t>(operation.name == "gather_nd" ? "batch_dims" : "axis");
}

}  // namespace

bool is_indexing(const TypedOperation& operation) {
  static const std::unordered_set<std::string_view> names{"gather", "gather_elements", "gather_nd", "scatter_elements",
                                                          "scatter_nd"};
  // A user's operator of one of these names has no attribute of this type.
  return names.contains(operation.name) && operation.find<OutOfRange>("out_of_range");
}

bool rearranges(const TypedOperation& operation) {
  static const std::unordered_set<std::string_view> names{
      "identity", "reshape", "flatten", "batch_flatten", "squeeze", "expand_dims", "transpose", "broadcast_to", "tile"};
  return names.contains(operation.name) && !operation.inputs.empty();
}

bool refuses_out_of_range(const TypedOperation& operation) { return mode_of(operation) == OutOfRange::error; }

std::vector<Expr> indexed_extents(const TypedOperation& operation) {
  const int64_t first = first_indexed_axis(operation);
  const bool is_nd = operation.name == "gather_nd" || operation.name == "scatter_nd";
  const int64_t count = is_nd ? operation.inputs[1].shape().back().as_int().value_or(0) : 1;
  return part_of(operation.inputs[0].shape(), first, first + count);
}

Tensor positions(const TypedOperation& operation, Location where) {
  const Tensor& indices = operation.inputs[1];
  const Tuple extents = indexed_extents(operation);
  Call call("positions", {indices}, where);
  for (const Expr& extent : extents) expect_index_type(call, DType::i32, extent);
  const IndexReader reader(call, indices, extents, mode_of(operation));
  const TypedAttributes attributes{{"extents", extents}, {"out_of_range", mode_of(operation)}};
  return call.define(attributes, indices.shape(), [&](const Tuple& i) {
    // In the nd forms, the last index says which extent an element is meant for.
    Expr position = extents.empty() ? call.integer(0) : reader.position(i);
    for (size_t k = 1; k < extents.size(); ++k) position = select(i.back() == k, reader.position(i, k), position);
    return taut::cast(DType::i32, position);
  });
}

Tensor index_again(const TypedOperation& operation, const std::vector<Tensor>& inputs, Location where) {
  const int64_t axis = first_indexed_axis(operation);
  const OutOfRange mode = mode_of(operation);
  if (operation.name == "gather") return gather(inputs[0], inputs[1], axis, {mode}, where);
  if (operation.name == "gather_elements") return gather_elements(inputs[0], inputs[1], axis, {mode}, where);
  if (operation.name == "gather_nd") return gather_nd(inputs[0], inputs[1], {mode, axis}, where);
  const UpdateOptions options{operation.get<Combine>("combine"), mode};
  if (operation.name == "scatter_nd") return scatter_nd(inputs[0], inputs[1], inputs[2], options, where);
  return scatter_elements(inputs[0], inputs[1], inputs[2], axis, options, where);
}

}  // namespace taut::op
