// The memory that a lowered program reads and writes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "te/expr/node.h"

namespace taut::detail {

// On a GPU, a block's threads have shared memory together, and each has local memory, which is mostly registers.
enum class Memory : uint8_t { global, shared, local };

// Two products of such a weight and any byte fit an i16, which is all that x86 without VNNI has room for.
inline constexpr int64_t largest_small_weight = INT16_MAX / (2 * UINT8_MAX);

// A flat array of elements. A tensor's axes are gone by now: each access has one offset.
struct Buffer : Symbol {
  using Symbol::Symbol;

  DType type = DType::f32;
  Expr elements;          // Over the program's sizes alone, and never negative.
  int64_t alignment = 1;  // In bytes, of one that a Block declares; at least a cache line is given anyway.
  std::string scope;
  Expr skew = integer(0);  // The elements before it in its first cache line. A variable, if the caller owns it.
  // Whether it is a constant of such weights. Its exact range would keep equal layers from sharing their code.
  bool has_small_weights = false;

  // Of an argument that need not be dense: the offset of its first element, and a stride per axis.
  Expr origin = integer(0);
  std::vector<Expr> strides;

  // On a GPU. The size of a buffer that is not global is a constant.
  Memory memory = Memory::global;
  int64_t shared_offset = 0;  // In bytes.
  bool is_aligned = true;     // To the widest access. An argument that is a view or a scalar need not be.
};
using BufferRef = std::shared_ptr<const Buffer>;

// The buffer's own strides, or else those of a dense row-major array of this shape.
std::vector<Expr> strides_in(const Buffer& buffer, const std::vector<Expr>& shape);

std::shared_ptr<Buffer> new_buffer(std::string name, DType type, Expr elements);
Expr load(const BufferRef& buffer, const Expr& offset, const Expr& guard = boolean(true));
BufferRef buffer_of(const Expr& load);
inline const Expr& offset_of(const Expr& load) { return load->operands[1]; }

// Of a buffer whose size is a constant.
inline int64_t constant_bytes(const Buffer& buffer) { return buffer.elements->payload * byte_size(buffer.type); }

// Whether it is so small that LLVM may turn it into registers, as it should a tile of accumulators.
bool may_fit_in_registers(const Buffer& buffer);

// The alignment at which a vector of this size can be stored past the caches, or 0 if it cannot.
int64_t stream_alignment(int64_t vector_bytes);

}  // namespace taut::detail
