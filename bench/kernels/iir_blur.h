// A recursive blur of planar RGB: a first-order filter runs along each row in both directions, and then each column.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct IirBlur {
  static constexpr float alpha = 0.1F;  // The weight of a new pixel.

  explicit IirBlur(int64_t height = 1536, int64_t width = 2560)
      : input(placeholder({3, height, width}, DType::f32, "input")) {
    turned = op::transpose(input, {0, 2, 1});
    right = sweep(turned, {}, "right");
    left = sweep(right, {.reverse = true}, "left");
    rows = op::transpose(left, {0, 2, 1});
    down = sweep(rows, {}, "down");
    up = sweep(down, {.reverse = true}, "up");
  }

  std::vector<Tensor> arguments() const { return {input, up}; }

  // Filters along axis 1. The first pixel is taken whole, as if the image went on in its colour.
  static Tensor sweep(const Tensor& x, const ScanOptions& options, const Name& name) {
    const Reducer decay(0, [](Expr state, Expr value) { return ((1 - alpha) * state) + value; });
    const Expr first = options.reverse ? x.shape()[1] - 1 : 0;
    const auto weighted = [&](Expr c, Expr t, Expr j) { return x(c, t, j) * select(t == first, 1.0F, alpha); };
    return scan(x.shape(), 1, decay, weighted, options, name);
  }

  // The lanes run scans side by side. A strip of as many rows is blurred across, in the cache, just before the downward
  // sweep takes it in. So of all the stages only that one goes through memory.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32), line = target.caches.line_bytes / byte_size(DType::f32);
    Schedule s({up});
    const auto [step, lane] = s[up].split(up.axis(2), line);
    s[up].reorder({up.axis(0), up.axis(1), step, lane}).parallel(up.axis(0)).vectorize(lane).stream_stores();

    s[down].reorder({down.axis(0), down.axis(1), down.axis(2)}).compute_at(s[up], up.axis(0));
    const auto [strip, tile, row, column] = s[down].tile(down.axis(1), down.axis(2), lanes, line);
    s[down].vectorize(column);
    for (const Tensor& t : {right, left}) {
      s[t].compute_at(s[down], strip).reorder({t.axis(0), t.axis(1), t.axis(2)}).vectorize(t.axis(2));
    }

    // Each transpose is a square of registers at a time.
    s[rows].compute_at(s[down], tile);
    s[turned].compute_at(s[right], s[right].split(right.axis(1), lanes).first);
    for (const Tensor& t : {turned, rows}) {
      const auto [y_outer, x_outer, y, x] = s[t].tile(t.axis(1), t.axis(2), lanes, lanes);
      s[t].unroll(y).vectorize(x);
    }
    return s;
  }

  Tensor input, turned, right, left, rows, down, up;
};

}  // namespace taut::kernels
