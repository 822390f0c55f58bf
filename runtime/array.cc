#include "runtime/array.h"

#include <fmt/format.h>
#include <fmt/ostream.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/dlpack.h"
#include "runtime/exhaustive.h"
#include "runtime/refuse.h"

namespace taut {
namespace detail {
namespace {

// The C++ number through which the elements can be viewed. C++ has no 16-bit floats, so those show their bits.
DType storage_type(DType type) {
  switch (type) {
    case DType::boolean: return DType::u8;
    case DType::f16:
    case DType::bf16: return DType::u16;
    case DType::i8:
    case DType::i16:
    case DType::i32:
    case DType::i64:
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64:
    case DType::f32:
    case DType::f64: return type;
  }
  unreachable();
}

// The elements between neighbours along each axis: (12, 4, 1) for the shape (2, 3, 4).
std::vector<int64_t> row_major_strides(const Array& array) {
  const std::vector<int64_t>& shape = array.shape();
  std::vector<int64_t> strides(shape.size(), 1);
  if (array.size() == 0) return strides;  // Those of an empty array mean nothing, and could overflow.
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

}  // namespace

Array wrap_array(void* data, std::vector<int64_t> shape, DType type, std::shared_ptr<void> owner, Location where) {
  const View view = view_of("the array", data, shape, type, where);
  // Moving the shape leaves its elements where the view has them.
  return Array(std::make_shared<ArrayData>(ArrayData{view, std::move(shape), std::move(owner)}));
}

Array allocate_array(std::vector<int64_t> shape, DType type, Location where) {
  const auto bytes = static_cast<size_t>(bytes_of("the array", shape, type, where));
  size_t space = bytes + cache_line_bytes;
  void* data = std::calloc(space, 1);  // Unlike the aligned allocators, it gets large blocks already zeroed.
  if (data == nullptr) {
    refuse(where, {.cause = fmt::format("out of memory for the {} bytes of the array {}", bytes,
                                        describe_array(type, shape))});
  }
  std::shared_ptr<void> owner(data, [](void* block) { std::free(block); });
  return wrap_array(std::align(cache_line_bytes, bytes, data, space), std::move(shape), type, std::move(owner), where);
}

Array copy_of(const Array& array, Location where) {
  const Array copy = allocate_array(array.shape(), array.dtype(), where);
  std::copy_n(static_cast<const char*>(array.data()), array->bytes, static_cast<char*>(copy.data()));
  return copy;
}

}  // namespace detail

Array Array::from_dlpack(DLManagedTensor* tensor, Location where) {
  const detail::View view =
      detail::view_of("the DLPack tensor", tensor != nullptr ? &tensor->dl_tensor : nullptr, where);
  std::vector<int64_t> shape(view.shape.begin(), view.shape.end());
  std::shared_ptr<DLManagedTensor> owner(tensor, [](DLManagedTensor* owned) {
    if (owned->deleter != nullptr) owned->deleter(owned);
  });
  return detail::wrap_array(view.data, std::move(shape), view.type, std::move(owner), where);
}

DLManagedTensor* Array::to_dlpack() const {
  // All that the borrower's tensor points to.
  struct Loan {
    Array array;
    std::vector<int64_t> shape, strides;
    DLManagedTensor tensor = {};
  };
  // DLPack 1.2 no longer lets strides be null.
  auto* loan = new Loan{.array = *this, .shape = shape(), .strides = detail::row_major_strides(*this)};
  loan->tensor = {.dl_tensor = {.data = data(),
                                .device = {.device_type = kDLCPU, .device_id = 0},
                                .ndim = static_cast<int>(shape().size()),
                                .dtype = detail::dlpack_type(dtype()),
                                .shape = loan->shape.data(),
                                .strides = loan->strides.data(),
                                .byte_offset = 0},
                  .manager_ctx = loan,
                  .deleter = [](DLManagedTensor* self) { delete static_cast<Loan*>(self->manager_ctx); }};
  return &loan->tensor;
}

const std::vector<int64_t>& Array::shape() const { return shared()->extents; }
DType Array::dtype() const { return shared()->type; }
int64_t Array::size() const { return shared()->bytes / byte_size(dtype()); }
void* Array::data() const { return shared()->data; }

void* Array::data_as(DType type, Location where) const {
  if (type != dtype() && type != detail::storage_type(dtype())) {
    detail::refuse(
        where,
        {.cause = fmt::format("an array of {} cannot be viewed as {}", fmt::streamed(dtype()), fmt::streamed(type)),
         .hint = fmt::format("view it as the C++ type of {}", fmt::streamed(detail::storage_type(dtype())))});
  }
  return data();
}

}  // namespace taut
