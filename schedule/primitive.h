// The one table of scheduling primitives. Tracing, printing, saving and the legality checks all read it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace taut::detail {

// A saved trace has their names and not their numbers, so a new one may go anywhere.
enum class Primitive : uint8_t {
  // clang-format off
  split, split_parts, fuse, reorder, tile, vectorize, unroll, parallel, gpu_blocks, gpu_threads, prefetch, tensorize,
  compute_at, compute_inline, compute_root, store_at, store_root,
  storage_align, reorder_storage, pad_storage, keep_box, set_buffer_size, stream_stores, ring_buffer, copy_with,
  cache_read, pack, clone_in, cache_write, rfactor, precompute, declare_scope,
  // clang-format on
};

// The part of its stage that a primitive changes. An inlined stage refuses all that concerns loops or storage.
enum class Concern : uint8_t {
  loops,
  placement,  // Where the stage is computed.
  storage,    // Its buffer.
  layout,     // Its buffer, such that it is no longer a dense row-major array.
  schedule,   // No one stage: it adds stages, say.
};

// The type of an argument. A primitive whose first parameter is a `stage` is a member of Stage, and any other is a
// member of Schedule.
enum class ParameterKind : uint8_t {
  stage,
  tensor,
  tensors,
  loop,
  loops,
  integer,
  text,
  number,
  split_options,
  scope_options,
  intrinsic,
  engine,
};

struct PrimitiveTraits {
  std::string_view name;
  Concern concern;
  std::vector<ParameterKind> parameters;
  int new_loops = 0;   // How many it makes that a later call can name.
  int new_stages = 0;  // Likewise. It returns the last.
};

PrimitiveTraits primitive_traits(Primitive primitive);

}  // namespace taut::detail
