#include "lower/buffer.h"

#include "runtime/array.h"

namespace taut::detail {

std::shared_ptr<Buffer> new_buffer(std::string name, DType type, Expr elements) {
  auto buffer = std::make_shared<Buffer>(std::move(name));
  buffer->type = type;
  buffer->elements = std::move(elements);
  return buffer;
}

std::vector<Expr> strides_in(const Buffer& buffer, const std::vector<Expr>& shape) {
  if (!buffer.strides.empty()) return buffer.strides;
  std::vector<Expr> strides;
  for (auto axis = shape.begin(); axis != shape.end(); ++axis) strides.push_back(product_of({axis + 1, shape.end()}));
  return strides;
}

Expr load(const BufferRef& buffer, const Expr& offset, const Expr& guard) {
  return make({Op::load, buffer->type, {guard, offset}, 0, buffer});
}

BufferRef buffer_of(const Expr& load) { return std::static_pointer_cast<const Buffer>(load->symbol); }

bool may_fit_in_registers(const Buffer& buffer) {
  constexpr int64_t most_bytes = 4096;  // Twice the largest register file, since a tile may spill a little.
  return buffer.elements.as_int().value_or(INT64_MAX) <= most_bytes / byte_size(buffer.type);
}

int64_t stream_alignment(int64_t vector_bytes) {
  if (vector_bytes % cache_line_bytes == 0) return cache_line_bytes;
  return vector_bytes == 16 || vector_bytes == 32 ? vector_bytes : 0;
}

}  // namespace taut::detail
