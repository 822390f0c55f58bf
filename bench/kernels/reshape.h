// A reshape that visits its rows out of order, and stages each tile in a padded buffer.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Reshape {
  explicit Reshape(int64_t rows = 16000)
      : src(placeholder({1, 16, rows, 21}, DType::f16, "src")), dst(op::reshape(src, {1, 16 * rows, 21})) {}

  std::vector<Tensor> arguments() const { return {src, dst}; }

  Schedule schedule(const Target& target) const { return staged(target, false); }
  // Also fetches the input early, and writes past the caches.
  Schedule tuned_schedule(const Target& target) const { return staged(target, true); }

  Schedule staged(const Target& target, bool is_tuned) const {
    // The ends of a streamed run are written under a mask, unless the run is whole cache lines, as 32 rows are.
    const bool avoids_masks = is_tuned && target.instructions.narrowest_masked_element > byte_size(DType::f16);
    Schedule s({dst});
    const Tensor ub = s.cache_read(src, "local.UB", {dst});
    s[ub].storage_align(ub.axis(1), 16, 0).set_buffer_size(60000);

    const auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
    const auto [tile, row] = s[dst].split(h_i, avoids_masks ? 32 : 40);
    s[dst].reorder({dst.axis(0), tile, h_o, row, dst.axis(2)}).parallel(tile);
    s[ub].compute_at(s[dst], tile);

    // The rows of a tile are one run in memory, on both sides.
    const int64_t lanes = (is_tuned ? target.caches.line_bytes : target.vector_bytes) / byte_size(DType::f16);
    s[dst].vectorize(s[dst].split(s[dst].fuse({row, dst.axis(2)}), lanes).second);
    s[ub].vectorize(s[ub].split(s[ub].fuse({ub.axis(2), ub.axis(3)}), lanes).second);
    if (!is_tuned) return s;

    s[dst].stream_stores();
    if (avoids_masks) {
      s[ub].prefetch(src, ub.axis(1), 2);
    } else {
      s[dst].prefetch(src, tile, 1);
    }
    return s;
  }

  Tensor src, dst;
};

}  // namespace taut::kernels
