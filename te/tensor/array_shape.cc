// The one part of Array that knows about expressions, and so cannot live in the runtime.
#include <fmt/format.h>

#include "runtime/array.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut {
namespace {

std::vector<int64_t> constant_extents(const Shape& shape, Location where) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape.extents) {
    const std::optional<int64_t> value = extent.as_int();
    if (!value) {
      detail::refuse(where, {.cause = fmt::format("the extent {} of an array is not an integer constant", extent),
                             .hint = "give the number that it stands for in this call"});
    }
    extents.push_back(*value);
  }
  return extents;
}

}  // namespace

Array::Array(const Shape& shape, DType type, Location where)
    : Array(detail::allocate_array(constant_extents(shape, where), type, where)) {}

Array::Array(const Shape& shape, DType type, Device device, Location where)
    : Array(device == Device::cuda ? detail::allocate_on_gpu(constant_extents(shape, where), type, where)
                                   : Array(shape, type, where)) {}

Array Array::wrap(void* data, const Shape& shape, DType type, std::shared_ptr<void> owner, Location where) {
  return detail::wrap_array(data, constant_extents(shape, where), type, std::move(owner), where);
}

}  // namespace taut
