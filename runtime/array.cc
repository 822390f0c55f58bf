#include "runtime/array.h"

#include <fmt/format.h>
#include <fmt/ostream.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "runtime/strides.h"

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
std::vector<int64_t> row_major_strides(const View& view) {
  std::vector<int64_t> strides(view.shape.size(), 1);
  if (view.bytes == 0) return strides;  // Those of an empty array mean nothing, and could overflow.
  for (size_t axis = strides.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * view.shape[axis - 1];
  return strides;
}

// Between two views of one type and shape, from this axis inwards.
void copy_elements(const View& from, const char* source, const View& to, char* target, size_t axis) {
  const int64_t width = byte_size(from.type);
  const size_t axes_left = from.shape.size() - axis;
  if (axes_left == 0 || (axes_left == 1 && std::max(from.layout, to.layout) <= ArrayLayout::rows)) {
    std::copy_n(source, axes_left == 0 ? width : width * from.shape[axis], target);
    return;
  }
  const int64_t source_step = width * stride_of(from, axis), target_step = width * stride_of(to, axis);
  for (int64_t i = 0; i < from.shape[axis]; ++i) {
    copy_elements(from, source + (i * source_step), to, target + (i * target_step), axis + 1);
  }
}

}  // namespace

void copy_elements(const Array& from, const Array& to) {
  const auto* source = static_cast<const char*>(from.data());
  auto* target = static_cast<char*>(to.data());
  if (from.is_dense() && to.is_dense()) {
    std::copy_n(source, from->bytes, target);
  } else {
    copy_elements(*from.shared(), source, *to.shared(), target, 0);
  }
}

Array wrap_view(const View& view, std::shared_ptr<void> owner) {
  const auto array = std::make_shared<ArrayData>(
      ArrayData{view,
                {view.shape.begin(), view.shape.end()},
                view.layout == ArrayLayout::dense ? row_major_strides(view)
                                                  : std::vector(view.strides, view.strides + view.shape.size()),
                std::move(owner)});
  array->shape = array->extents;
  array->strides = array->steps.data();
  return Array(array);
}

Array wrap_array(void* data, const std::vector<int64_t>& shape, DType type, std::shared_ptr<void> owner,
                 Location where) {
  return wrap_view(view_of("the array", data, shape, type, where), std::move(owner));
}

Array allocate_array(const std::vector<int64_t>& shape, DType type, Location where) {
  const auto bytes = static_cast<size_t>(bytes_of("the array", shape, type, where));
  size_t space = bytes + cache_line_bytes;
  void* data = std::calloc(space, 1);  // Unlike the aligned allocators, it gets large blocks already zeroed.
  if (data == nullptr) {
    refuse(where, {.cause = fmt::format("out of memory for the {} bytes of the array {}", bytes,
                                        describe_array(type, shape))});
  }
  std::shared_ptr<void> owner(data, [](void* block) { std::free(block); });
  return wrap_array(std::align(cache_line_bytes, bytes, data, space), shape, type, std::move(owner), where);
}

void require_in_cpu_memory(const Array& array, Location where) {
  if (!array->is_on_gpu()) return;
  refuse(where, {.cause = "the array is in a GPU's memory", .hint = "copy it to the CPU with Array::to"});
}

Array copy_of(const Array& array, Location where) {
  require_in_cpu_memory(array, where);
  const Array copy = allocate_array(array.shape(), array.dtype(), where);
  copy_elements(array, copy);
  return copy;
}

ExternFunction on_dense_arrays(ExternFunction function) {
  return [function = std::move(function)](const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
    const auto made_dense = [](std::vector<Array> arrays) {
      for (Array& array : arrays) array = array.is_dense() ? array : array.copy();
      return arrays;
    };
    const std::vector<Array> results = made_dense(outputs);
    function(made_dense(inputs), results);
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (!outputs[k].is_dense()) copy_elements(results[k], outputs[k]);
    }
  };
}

}  // namespace detail

Array Array::wrap_strided(void* data, const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
                          DType type, std::shared_ptr<void> owner, Location where) {
  if (strides.size() != shape.size()) {
    detail::refuse(where, {.cause = fmt::format("the array has {} axes, but {} strides", shape.size(), strides.size()),
                           .hint = "give one stride for each axis"});
  }
  detail::View view = detail::view_of("the array", data, shape, type, where);
  detail::set_strides("the array", view, strides.data(), where);
  return detail::wrap_view(view, std::move(owner));
}

Array Array::crop(int64_t axis, int64_t begin, int64_t end, Location where) const {
  std::vector<int64_t> extents = shape();
  if (axis < 0 || axis >= std::ssize(extents) || begin < 0 || begin > end || end > extents[axis]) {
    detail::refuse(where, {.cause = fmt::format("the array {} has no indices {}..{} along axis {}",
                                                detail::describe_array(dtype(), extents), begin, end, axis),
                           .hint = "give one of its axes, and 0 <= begin <= end <= its extent"});
  }
  extents[axis] = end - begin;
  char* first = static_cast<char*>(data());
  if (begin < end) first += begin * detail::stride_of(*shared(), axis) * byte_size(dtype());
  detail::View part = detail::view_of("the array", first, extents, dtype(), where);
  detail::set_strides("the array", part, strides().data(), where);
  part.is_read_only = is_read_only();
  part.gpu = shared()->gpu;
  return detail::wrap_view(part, shared()->owner);
}

Array Array::as_read_only() const {
  detail::View view = static_cast<const detail::View&>(*shared());
  view.is_read_only = true;
  return detail::wrap_view(view, shared()->owner);
}

Array Array::copy(Location where) const { return to(device(), where); }

const std::vector<int64_t>& Array::strides() const { return shared()->steps; }
bool Array::is_dense() const { return shared()->layout == detail::ArrayLayout::dense; }
bool Array::is_read_only() const { return shared()->is_read_only; }
const std::vector<int64_t>& Array::shape() const { return shared()->extents; }
DType Array::dtype() const { return shared()->type; }
int64_t Array::size() const { return shared()->bytes / byte_size(dtype()); }
void* Array::data() const { return shared()->data; }

void* Array::data_as(DType type, bool is_const, Location where) const {
  detail::require_in_cpu_memory(*this, where);
  if (type != dtype() && type != detail::storage_type(dtype())) {
    detail::refuse(
        where,
        {.cause = fmt::format("an array of {} cannot be viewed as {}", fmt::streamed(dtype()), fmt::streamed(type)),
         .hint = fmt::format("view it as the C++ type of {}", fmt::streamed(detail::storage_type(dtype())))});
  }
  if (!is_dense()) {
    detail::refuse(where, {.cause = "the array is not dense and row-major: " + detail::describe_strides(*shared()),
                           .hint = "take the values of its copy(), or use data() and strides()"});
  }
  if (is_read_only() && !is_const) {
    detail::refuse(where, {.cause = "the array is read-only",
                           .hint = "view it as a const type, as in values<const float>(), or write to its copy()"});
  }
  return data();
}

}  // namespace taut
