#pragma once

#include <cstdint>
#include <string_view>

namespace taut::detail {

enum class LoopKind : uint8_t { serial, parallel, vectorized, unrolled, gpu_blocks, gpu_threads };

struct LoopTraits {
  std::string_view name;
  bool is_rolled;      // Its body is written once, for one iteration at a time. Otherwise its extent is a constant.
  bool is_concurrent;  // Its iterations run at the same time, so none may depend on another.
};

constexpr LoopTraits loop_traits(LoopKind kind) {
  switch (kind) {
    case LoopKind::serial: return {.name = "serial", .is_rolled = true, .is_concurrent = false};
    case LoopKind::parallel: return {.name = "parallel", .is_rolled = true, .is_concurrent = true};
    case LoopKind::vectorized: return {.name = "vectorized", .is_rolled = false, .is_concurrent = true};
    case LoopKind::unrolled: return {.name = "unrolled", .is_rolled = false, .is_concurrent = false};
    case LoopKind::gpu_blocks: return {.name = "gpu_blocks", .is_rolled = true, .is_concurrent = true};
    case LoopKind::gpu_threads: return {.name = "gpu_threads", .is_rolled = true, .is_concurrent = true};
  }
  return {};
}

constexpr std::string_view kind_name(LoopKind kind) { return loop_traits(kind).name; }
constexpr bool is_rolled(LoopKind kind) { return loop_traits(kind).is_rolled; }
constexpr bool is_concurrent(LoopKind kind) { return loop_traits(kind).is_concurrent; }
constexpr bool is_on_gpu(LoopKind kind) { return kind == LoopKind::gpu_blocks || kind == LoopKind::gpu_threads; }
// Whether each iteration is another thread's, on any device.
constexpr bool is_threaded(LoopKind kind) { return is_rolled(kind) && is_concurrent(kind); }

}  // namespace taut::detail
