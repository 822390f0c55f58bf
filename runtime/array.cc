#include "runtime/array.h"

#include <fmt/format.h>
#include <fmt/ostream.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/limits.h"
#include "runtime/refuse.h"

namespace taut {
namespace detail {
namespace {

int64_t bytes_of(const std::vector<int64_t>& shape, DType type, Location where) {
  if (std::ssize(shape) > max_rank) {
    refuse(where, {.cause = fmt::format("an array has rank {}, and the limit is {}", shape.size(), max_rank)});
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    refuse(where, {.cause = fmt::format("the array {} has a negative extent", describe_array(type, shape))});
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = byte_size(type);
  for (const int64_t extent : shape) {
    if (extent > max_buffer_bytes / bytes) {
      refuse(where, {.cause = fmt::format("the array {} exceeds the limit of {} bytes", describe_array(type, shape),
                                          max_buffer_bytes)});
    }
    bytes *= extent;
  }
  return bytes;
}

// The type of C++ number that holds the bits of an element.
DType storage_type(DType type) {
  if (type == DType::f16 || type == DType::bf16) return DType::u16;
  return type == DType::boolean ? DType::u8 : type;
}

}  // namespace

std::string describe_array(DType type, const std::vector<int64_t>& shape) {
  return fmt::format("{} ({})", fmt::streamed(type), fmt::join(shape, ", "));
}

Array allocate_array(std::vector<int64_t> shape, DType type, Location where) {
  const auto bytes = static_cast<size_t>(bytes_of(shape, type, where));
  size_t space = bytes + cache_line_bytes;
  void* data = std::calloc(space, 1);  // Unlike the aligned allocators, it gets large blocks already zeroed.
  if (data == nullptr) {
    refuse(where, {.cause = fmt::format("out of memory for the {} bytes of the array {}", bytes,
                                        describe_array(type, shape))});
  }
  std::shared_ptr<void> owner(data, [](void* block) { std::free(block); });
  return Array::wrap(std::align(cache_line_bytes, bytes, data, space), std::move(shape), type, std::move(owner), where);
}

}  // namespace detail

Array Array::wrap(void* data, std::vector<int64_t> shape, DType type, std::shared_ptr<void> owner, Location where) {
  const int64_t bytes = detail::bytes_of(shape, type, where);
  if (data == nullptr && bytes > 0) {
    detail::refuse(
        where, {.cause = fmt::format("the array {} cannot wrap a null pointer", detail::describe_array(type, shape))});
  }
  if (reinterpret_cast<uintptr_t>(data) % byte_size(type) != 0) {
    detail::refuse(where, {.cause = fmt::format("the data of an array of {} must be aligned to {} bytes",
                                                fmt::streamed(type), byte_size(type)),
                           .hint = "copy it into a new Array"});
  }
  Array array;
  static_cast<Handle&>(array) = Handle(std::make_shared<detail::ArrayData>(detail::ArrayData{
      .data = data, .shape = std::move(shape), .type = type, .bytes = bytes, .owner = std::move(owner)}));
  return array;
}

const std::vector<int64_t>& Array::shape() const { return shared()->shape; }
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
