// Matrix products that are scheduled for a GPU by hand.
#pragma once

#include "tests/support/testing.h"

namespace taut::test {

// The threads of a block fill a stage together, each `lanes` elements at a time.
inline void fill_together(const Stage& stage, int64_t threads, int64_t lanes = 1) {
  const auto [vectors, lane] = stage.split(stage.fuse(stage.loops()), lanes);
  const auto [turn, thread] = stage.split(vectors, threads);
  stage.reorder({thread, turn}).gpu_threads(thread).vectorize(lane);
}

// Tiles of 32 x 32 with a depth of 8, whose 64 threads each keep 4 x 4 sums.
struct Gemm {
  Tensor a, b, c, sums, a_tile, b_tile;
  Schedule s;

  Gemm(const Expr& m, const Expr& n, const Expr& depth)
      : a(placeholder({m, depth}, DType::f32, "a")),
        b(placeholder({depth, n}, DType::f32, "b")),
        c(op::matmul(a, b)),
        s({c}) {
    sums = s.cache_write(c, "local");
    a_tile = s.cache_read(a, "shared", {sums});
    b_tile = s.cache_read(b, "shared", {sums});
    const auto [block_y, block_x, y, x] = s[c].tile(s[c].axis(0), s[c].axis(1), 32, 32);
    const auto [thread_y, thread_x, row, column] = s[c].tile(y, x, 4, 4);
    s[c].gpu_blocks(block_y).gpu_blocks(block_x).gpu_threads(thread_y).gpu_threads(thread_x).unroll(row).vectorize(
        column);

    const Stage own = s[sums].compute_at(s[c], block_x);
    const auto [own_y, own_x, own_row, own_column] = own.tile(own.axis(0), own.axis(1), 4, 4);
    const auto [step, k] = own.split(own.reduce_axis(0), 8);
    own.reorder({step, own_y, own_x, k, own_row, own_column});
    own.gpu_threads(own_y).gpu_threads(own_x).unroll(own_row).vectorize(own_column);
    for (const Tensor& tile : {a_tile, b_tile}) fill_together(s[tile].compute_at(own, step), 64, 4);
  }

  std::vector<Tensor> arguments() const { return {a, b, c}; }
};

inline const BuildOptions simulated{.device = Device::simulated};

inline std::string gpu_loops_of(const Schedule& schedule, const std::vector<Tensor>& arguments) {
  return printed(lower(schedule, arguments, simulated));
}

inline std::string ptx_of(const Schedule& schedule, const std::vector<Tensor>& arguments) {
  return build(schedule, arguments, {.device = Device::cuda}).assembly();
}

}  // namespace taut::test
