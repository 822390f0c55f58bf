// y = W x, where W has 4-bit weights. Each group of 32 along a row has an f32 scale, and 8 stands for zero.
// Each group of x is first rounded to i8, as in ONNX Runtime's MatMulNBits at accuracy level 4.
#pragma once

#include <taut/taut.h>

#include <algorithm>

namespace taut::kernels {

struct FourBitGemv {
  static constexpr int64_t group_size = 32, panel_rows = 64;

  // W has 64 rows for each panel, and 32 columns for each group. It is stored in the order in which it is read: the
  // byte weights(panel, group, quad, row, k) has the group's column 4 * quad + k in its low half, and the column 16
  // further on in its high half.
  FourBitGemv(const Expr& panels, const Expr& groups)
      : weights(placeholder({panels, groups, 4, panel_rows, 4}, DType::u8, "weights")),
        scales(placeholder({panels, groups, panel_rows}, DType::f32, "scales")),
        x(placeholder({groups, group_size}, DType::f32, "x")) {
    const Axis column = reduce_axis(group_size, "column"), group = reduce_axis(groups, "group");
    const Axis quad = reduce_axis(4, "quad"), half = reduce_axis(2, "half"), k = reduce_axis(4, "k");
    largest = compute({groups}, [&](Expr g) { return reduce_max(abs(x(g, column)), {column}); }, "largest");
    rounded = compute(
        {groups, group_size}, [&](Expr g, Expr c) { return cast(DType::i8, round(x(g, c) * (127 / largest(g)))); },
        "rounded");
    offsets =
        compute({groups}, [&](Expr g) { return sum(8 * cast(DType::i32, rounded(g, column)), {column}); }, "offsets");
    dots = compute(
        {panels, groups, panel_rows},
        [&](Expr p, Expr g, Expr row) {
          const Expr weight = (weights(p, g, quad, row, k) >> cast(DType::u8, 4 * half)) & 15;
          return sum(cast(DType::i32, weight) * cast(DType::i32, rounded(g, (16 * half) + (4 * quad) + k)),
                     {quad, half, k});
        },
        "dots");
    y = compute(
        {panels, panel_rows},
        [&](Expr p, Expr row) {
          const Expr scale = scales(p, group, row) * (largest(group) * (1.0 / 127));
          return sum(cast(DType::f32, dots(p, group, row) - offsets(group)) * scale, {group});
        },
        "y");
  }

  std::vector<Tensor> arguments() const { return {weights, scales, x, y}; }

  // The lanes are rows, so nothing is ever summed across a vector of them.
  Schedule schedule(const Target& target) const {
    const Schedule s({y});
    s[largest].vectorize(largest.reduce_axis(0));
    s[rounded].vectorize(rounded.axis(1));
    s[offsets].vectorize(offsets.reduce_axis(0));

    const Axis group = y.reduce_axis(0);
    const auto [rows, lane] = s[y].split(y.axis(1), std::min(panel_rows, 4 * target.lanes(DType::f32)));
    s[y].reorder({rows, group, lane}).parallel(y.axis(0)).vectorize(lane);
    const Axis quad = dots.reduce_axis(0), half = dots.reduce_axis(1), k = dots.reduce_axis(2);
    s[dots].compute_at(s[y], group).reorder({quad, half, k, dots.axis(2)});
    s[dots].unroll(quad).unroll(half).unroll(k).vectorize(dots.axis(2));
    return s;
  }

  Tensor weights, scales, x, largest, rounded, offsets, dots, y;
};

}  // namespace taut::kernels
