// A bilateral filter of a gray image in [0, 1], by way of a coarse grid over position and brightness.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct BilateralGrid {
  static constexpr int cell = 8;    // The side of a cell, in pixels.
  static constexpr int steps = 10;  // From black to white.

  explicit BilateralGrid(int64_t height = 1536, int64_t width = 2560)
      : input(placeholder({height, width}, DType::f32, "input")) {
    // Each bin has a total brightness and a count. The blur takes two bins from each end of each axis.
    const int64_t rows = ((height - 1) / cell) + 2, columns = ((width - 1) / cell) + 2, bins = steps + 2;
    zeros = op::full({rows + 4, columns + 4, bins + 4, 2}, 0, DType::f32);
    const auto pad = [&](Expr y, Expr x) {
      const int margin = (2 * cell) + (cell / 2);
      const Expr value = clamp(op::padded_at(input, {y - margin, x - margin}, {.mode = op::PadMode::edge}), 0, 1);
      return Tuple{value, bin_of((value * steps) + 0.5F)};
    };
    pixels = compute_tuple({(rows + 4) * cell, (columns + 4) * cell}, pad, "pixels");
    const auto splat = [&](Expr row, Expr y, Expr column, Expr x, Expr part) {
      const Tuple pixel{(row * cell) + y, (column * cell) + x};
      return Update{{row, column, pixels[1](pixel) + 2, part}, select(part == 0, pixels[0](pixel), 1)};
    };
    grid = scatter(zeros, {rows + 4, cell, columns + 4, cell, 2}, splat,
                   {.combine = std::plus<>(), .algebra = Algebra::commutative}, "grid");

    blurred_z = blur(grid, 2, "blurred_z");
    blurred_x = blur(blurred_z, 1, "blurred_x");
    blurred_y = blur(blurred_x, 0, "blurred_y");

    const auto between_rows = [&](Expr y, Expr column, Expr bin, Expr part) {
      return lerp(blurred_y(y / cell, column, bin, part), blurred_y((y / cell) + 1, column, bin, part), fraction(y));
    };
    line = compute({height, columns, bins, 2}, between_rows, "line");
    const auto slice = [&](Expr y, Expr x) {
      const Expr z = clamp(input(y, x), 0, 1) * steps, bin = bin_of(z);
      const auto sample = [&](int part) {
        const auto in_column = [&](const Expr& column) {
          return lerp(line(y, column, bin, part), line(y, column, bin + 1, part), z - cast(DType::f32, bin));
        };
        return lerp(in_column(x / cell), in_column((x / cell) + 1), fraction(x));
      };
      return sample(0) / sample(1);
    };
    output = compute({height, width}, slice, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // The grid is made and blurred a row of cells at a time, as the output moves down a strip.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32);
    Schedule s({output});
    const auto [rows, y] = s[output].split(output.axis(0), cell);
    const auto [strip, row] = s[output].split(rows, 48);
    s[output].parallel(strip).vectorize(s[output].split(output.axis(1), lanes).second);
    s[line].compute_at(s[output], y).keep_box();
    for (const Tensor& t : {blurred_x, blurred_y}) s[t].compute_at(s[output], row).store_at(s[output], strip);
    for (const Tensor& t : {grid, blurred_z}) s[t].compute_at(s[blurred_x], blurred_x.axis(0));
    for (const Tensor& t : {blurred_z, blurred_x, blurred_y, line}) s[t].vectorize(s[t].fuse({t.axis(2), t.axis(3)}));

    // Neighbouring pixels often land in one bin, and would wait for each other. So several cells take turns.
    const Axis column = s[grid].split(grid.reduce_axis(2), 5).second;
    s[grid].reorder({grid.reduce_axis(3), column}).unroll(column).vectorize(grid.reduce_axis(4));
    s[zeros].compute_inline();
    const Stage padding = s[pixels[0]].compute_at(s[grid], grid.reduce_axis(1));
    padding.vectorize(padding.split(padding.axis(1), lanes).second);
    return s;
  }

  // The clamp proves an index to be in range, so that it needs no check.
  static Expr bin_of(const Expr& z) { return clamp(cast(DType::i32, z), 0, steps); }
  static Expr lerp(const Expr& a, const Expr& b, const Expr& share) { return a + (share * (b - a)); }
  static Expr fraction(const Expr& pixel) { return cast(DType::f32, pixel % cell) * (1.0F / cell); }

  // By 1 4 6 4 1.
  static Tensor blur(const Tensor& x, int axis, const Name& name) {
    Tuple shape = x.shape();
    shape[axis] = shape[axis] - 4;
    const auto weigh = [&](const Tuple& index) {
      const auto tap = [&](int offset) {
        Tuple moved = index;
        moved[axis] = moved[axis] + offset;
        return x(moved);
      };
      return tap(0) + tap(4) + (4 * (tap(1) + tap(3))) + (6 * tap(2));
    };
    return compute(shape, weigh, name);
  }

  Tensor input, zeros, grid, blurred_z, blurred_x, blurred_y, line, output;
  std::vector<Tensor> pixels;
};

}  // namespace taut::kernels
