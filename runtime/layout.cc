#include "runtime/layout.h"

#include <algorithm>

#include "runtime/limits.h"
#include "runtime/refuse.h"

namespace taut::detail {

int64_t bytes_of(std::string_view subject, std::span<const int64_t> shape, DType type, Location where) {
  const auto refuse_shape = [&](const std::string& fault) {
    refuse(where, {.cause = std::string(subject) + " is " + describe_array(type, shape) + ", which " + fault});
  };
  if (std::ssize(shape) > max_rank) {
    refuse(where, {.cause = std::string(subject) + " has rank " + std::to_string(shape.size()) + ", and the limit is " +
                            std::to_string(max_rank)});
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) refuse_shape("has a negative extent");
  if (std::ranges::count(shape, 0) > 0) return 0;  // However large the other extents are.
  int64_t bytes = byte_size(type);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > max_buffer_bytes) {
      refuse_shape("exceeds the limit of " + std::to_string(max_buffer_bytes) + " bytes");
    }
  }
  return bytes;
}

View view_of(std::string_view subject, void* data, std::span<const int64_t> shape, DType type, Location where) {
  const int64_t bytes = bytes_of(subject, shape, type, where);
  if (data == nullptr && bytes > 0) {
    refuse(where, {.cause = std::string(subject) + " is " + describe_array(type, shape) + ", but its data is null"});
  }
  if (reinterpret_cast<uintptr_t>(data) % byte_size(type) != 0) {
    refuse(where, {.cause = std::string(subject) + " is " + name_of(type) + ", so its data must be aligned to " +
                            std::to_string(byte_size(type)) + " bytes",
                   .hint = "pass a copy of it"});
  }
  return {.data = data, .shape = shape, .type = type, .bytes = bytes};
}

std::string name_of(DType type) { return std::string(type_traits(type).name); }

std::string describe_numbers(std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "(" + text + ")";
}

std::string describe_array(DType type, std::span<const int64_t> shape) {
  return name_of(type) + " " + describe_numbers(shape);
}

}  // namespace taut::detail
