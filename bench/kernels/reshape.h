// A reshape that visits its rows out of order, and stages each tile in a padded buffer.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Reshape {
  explicit Reshape(int64_t rows = 16000)
      : src(placeholder({1, 16, rows, 21}, DType::f16, "src")), dst(op::reshape(src, {1, 16 * rows, 21})) {}

  std::vector<Tensor> arguments() const { return {src, dst}; }

  Schedule schedule(const Target& target) const { return staged(target, false); }
  // Also fetches the next tile early, and writes past the caches.
  Schedule tuned_schedule(const Target& target) const { return staged(target, true); }

  Schedule staged(const Target& target, bool is_tuned) const {
    Schedule s({dst});
    const Tensor ub = s.cache_read(src, "local.UB", {dst});
    s[ub].storage_align(ub.axis(1), 16, 0).set_buffer_size(60000);

    const auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
    const auto [tile, row] = s[dst].split(h_i, 40);
    s[dst].reorder({dst.axis(0), tile, h_o, row, dst.axis(2)}).parallel(tile);
    s[ub].compute_at(s[dst], tile);

    // Each block of 40 x 21 elements is one run in memory, on both sides.
    const int64_t lanes = target.lanes(DType::f16);
    s[dst].vectorize(s[dst].split(s[dst].fuse({row, dst.axis(2)}), lanes).second);
    s[ub].vectorize(s[ub].split(s[ub].fuse({ub.axis(2), ub.axis(3)}), lanes).second);
    if (is_tuned) s[dst].prefetch(src, tile, 1).stream_stores();
    return s;
  }

  Tensor src, dst;
};

}  // namespace taut::kernels
