#include "schedule/primitive.h"

namespace taut::detail {

PrimitiveTraits primitive_traits(Primitive primitive) {
  using enum ParameterKind;
  using P = Primitive;
  using C = Concern;
  switch (primitive) {
    case P::split: return {"split", C::loops, {stage, loop, integer, split_options}, 2};
    case P::split_parts: return {"split_parts", C::loops, {stage, loop, integer, split_options}, 2};
    case P::fuse: return {"fuse", C::loops, {stage, loops}, 1};
    case P::reorder: return {"reorder", C::loops, {stage, loops}};
    case P::tile: return {"tile", C::loops, {stage, loop, loop, integer, integer, split_options}, 4};
    case P::vectorize: return {"vectorize", C::loops, {stage, loop}};
    case P::unroll: return {"unroll", C::loops, {stage, loop}};
    case P::parallel: return {"parallel", C::loops, {stage, loop}};
    case P::gpu_blocks: return {"gpu_blocks", C::loops, {stage, loop}};
    case P::gpu_threads: return {"gpu_threads", C::loops, {stage, loop}};
    case P::prefetch: return {"prefetch", C::loops, {stage, tensor, loop, integer}};
    case P::tensorize: return {"tensorize", C::loops, {stage, loop, intrinsic}};
    case P::compute_at: return {"compute_at", C::placement, {stage, stage, loop}};
    case P::compute_inline: return {"compute_inline", C::placement, {stage}};
    case P::compute_root: return {"compute_root", C::placement, {stage}};
    case P::store_at: return {"store_at", C::storage, {stage, stage, loop}};
    case P::store_root: return {"store_root", C::storage, {stage}};
    case P::storage_align: return {"storage_align", C::layout, {stage, loop, integer, integer}};
    case P::reorder_storage: return {"reorder_storage", C::layout, {stage, loops}};
    case P::pad_storage: return {"pad_storage", C::layout, {stage, loop, integer, number}};
    case P::keep_box: return {"keep_box", C::storage, {stage}};
    case P::set_buffer_size: return {"set_buffer_size", C::storage, {stage, integer}};
    case P::stream_stores: return {"stream_stores", C::storage, {stage}};
    case P::ring_buffer: return {"ring_buffer", C::storage, {stage, integer}};
    case P::copy_with: return {"copy_with", C::storage, {stage, engine}};
    case P::cache_read: return {"cache_read", C::schedule, {tensor, text, tensors}, 0, 1};
    case P::pack: return {"pack", C::schedule, {tensor, loop, integer, tensors}, 0, 2};
    case P::clone_in: return {"clone_in", C::schedule, {tensor, tensors}, 0, 1};
    case P::cache_write: return {"cache_write", C::schedule, {tensor, text}, 0, 1};
    case P::rfactor: return {"rfactor", C::schedule, {tensor, loop}, 1, 1};
    case P::precompute: return {"precompute", C::schedule, {tensors}};
    case P::declare_scope: return {"declare_scope", C::schedule, {text, scope_options}};
  }
  return {};
}

}  // namespace taut::detail
