#include "onnx/operators/operand_shapes.h"

#include <fmt/format.h>

#include <algorithm>

namespace taut::importer {

Tensor with_shape(const Tensor& tensor, const Tuple& shape, const std::string& what) {
  if (tensor.rank() != std::ssize(shape)) {
    throw Error(fmt::format("{} has rank {}, and must have rank {}", what, tensor.rank(), shape.size()));
  }
  Tensor checked = tensor;
  for (int d = 0; d < tensor.rank(); ++d) {
    const Expr own = tensor.shape()[d];
    if (!shape[d].defined()) continue;
    const Expr wanted = cast(DType::i64, shape[d]);
    if (own.same_as(wanted) || (own.as_int() && own.as_int() == wanted.as_int())) continue;
    const std::string message = fmt::format("axis {} of {} has extent {{}}, and must have {{}}", d, what);
    if (own.as_int() && wanted.as_int()) {
      throw Error(fmt::format(fmt::runtime(message), *own.as_int(), *wanted.as_int()));
    }
    Tuple extents = checked.shape();
    extents[d] = wanted;
    const auto element = [&](const Tuple& i) { return select(own == wanted, checked(i), cast(tensor.dtype(), 0)); };
    checked = compute(
        extents, [&](const Tuple& i) { return require(own == wanted, element(i), message, {own, wanted}); }, "checked");
  }
  return checked;
}

bool has_one_element(const Tensor& tensor) {
  return std::ranges::all_of(tensor.shape(), [](const Expr& extent) { return extent.as_int() == 1; });
}

Tensor as_scalar(const Tensor& tensor, const std::string& what) {
  return tensor.rank() == 0 ? tensor : op::reshape(with_shape(tensor, Tuple(tensor.rank(), 1), what), {});
}

int64_t count_attribute(const Node& node, const std::string& name, std::optional<int64_t> otherwise, int64_t least) {
  const int64_t count = otherwise ? node.attribute<int64_t>(name, *otherwise) : node.attribute<int64_t>(name);
  if (count >= least && count <= INT32_MAX) return count;
  throw Error(fmt::format("the attribute \"{}\" is {}, and must be from {} to {}", name, count, least, INT32_MAX));
}

}  // namespace taut::importer
