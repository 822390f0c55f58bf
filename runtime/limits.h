// The stated limits. docs/semantics.md lists them for users.
#pragma once

#include <cstdint>

namespace taut::detail {

inline constexpr int max_rank = 32;
inline constexpr int max_loops_per_stage = 128;
inline constexpr int max_loop_depth = 512;  // Through all the stages that are attached inside one another.
inline constexpr int max_expression_depth = 100'000;
inline constexpr int64_t max_expression_nodes = 250'000;  // Of one stage, after inlining.
inline constexpr int64_t max_unit_nodes = 1'000'000;      // Of a stage at root with all inside it, after unrolling.
inline constexpr int64_t max_unrolled_statements = 4'096;
inline constexpr int64_t warp_threads = 32;
inline constexpr int64_t max_block_threads = 1'024;
inline constexpr int64_t max_launch_blocks = (int64_t{1} << 31) - 1;
inline constexpr int64_t max_launch_arguments = 500;  // A launch passes at most 4 KiB.
inline constexpr int64_t max_thread_bytes = 64 << 10;
inline constexpr int64_t max_prefetch_distance = 65'536;
inline constexpr int64_t max_cache_bytes = int64_t{512} << 20;
inline constexpr int64_t max_size_var = int64_t{1} << 40;
inline constexpr int64_t max_tensor_elements = int64_t{1} << 56;  // It need not be stored.
inline constexpr int64_t max_buffer_bytes = int64_t{1} << 46;
inline constexpr int64_t max_exported_constant_bytes = int64_t{1} << 30;  // Code reaches no further than 2 GiB.

}  // namespace taut::detail
