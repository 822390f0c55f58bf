// Histogram equalisation of planar 8-bit RGB: the luma goes through its own cumulative histogram, and the chroma stays.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Equalize {
  explicit Equalize(int64_t height = 1536, int64_t width = 2560)
      : input(placeholder({3, height, width}, DType::u8, "input")) {
    const auto weigh = [&](Expr y, Expr x) {
      const auto channel = [&](int c) { return cast(DType::u16, input(c, y, x)); };
      return cast(DType::u8, ((77 * channel(0)) + (150 * channel(1)) + (29 * channel(2)) + 128) >> 8);
    };
    luma = compute({height, width}, weigh, "luma");

    // Each row has a histogram of its own, so that threads need not share one.
    zeros = op::full({height, 256}, 0, DType::i32);
    const auto count = [&](Expr y, Expr x) { return Update{{y, luma(y, x)}, 1}; };
    row_counts = scatter(zeros, {height, width}, count, {.combine = std::plus<>(), .algebra = Algebra::commutative},
                         "row_counts");
    const Axis row = reduce_axis(height, "row");
    counts = compute({256}, [&](Expr level) { return sum(row_counts(row, level), {row}); }, "counts");
    below = op::cumsum(counts, 0);

    // With the chroma fixed, each channel rises by as much as the luma does.
    const float scale = 255.0F / static_cast<float>(height * width);
    const auto shift = [&](Expr level) {
      return cast(DType::i16, cast(DType::f32, below(level)) * scale) - cast(DType::i16, level);
    };
    lift = compute({256}, shift, "lift");
    const auto relight = [&](Expr c, Expr y, Expr x) {
      return saturating_cast(DType::u8, cast(DType::i16, input(c, y, x)) + lift(luma(y, x)));
    };
    output = compute(input.shape(), relight, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // A thread adds up a band of rows, so the histogram of a row never leaves the nearest cache.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::u8);
    Schedule s({output});
    s[luma].parallel(luma.axis(0)).vectorize(s[luma].split(luma.axis(1), lanes).second);

    const Tensor bands = s.rfactor(counts, s[counts].split(counts.reduce_axis(0), 64).first);
    const Axis row = s[bands].reduce_axis(0);
    const auto [block, level] = s[bands].split(bands.axis(1), target.lanes(DType::i32));
    s[bands].reorder({row, block, level}).parallel(bands.axis(0)).vectorize(level);
    s[row_counts].compute_at(s[bands], row).unroll(s[row_counts].split(row_counts.reduce_axis(1), 4).second);
    s[zeros].compute_inline();

    // The three channels share one lookup.
    const Axis c = output.axis(0), y = output.axis(1);
    const auto [step, lane] = s[output].split(output.axis(2), lanes);
    s[output].reorder({y, step, c, lane}).parallel(y).unroll(c).vectorize(lane);
    return s;
  }

  Tensor input, luma, zeros, row_counts, counts, below, lift, output;
};

}  // namespace taut::kernels
