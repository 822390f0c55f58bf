// A 3 x 3 convolution with a border of zeros, a bias and a ReLU. Channels are the innermost axis.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Conv {
  explicit Conv(int64_t size = 56, int64_t channels = 64)
      : input(placeholder({size, size, channels}, DType::f32, "input")),
        weights(placeholder({3, 3, channels, channels}, DType::f32, "weights")),
        bias(placeholder({channels}, DType::f32, "bias")),
        padded(op::pad(input, {1, 1, 0}, {1, 1, 0})) {
    const Axis ky = reduce_axis(3, "ky"), kx = reduce_axis(3, "kx"), ci = reduce_axis(channels, "ci");
    const auto window = [&](Expr y, Expr x, Expr c) {
      return sum(padded(y + ky, x + kx, ci) * weights(ky, kx, ci, c), {ky, kx, ci});
    };
    sums = compute(input.shape(), window, "sums");
    output = compute(input.shape(), [&](Expr y, Expr x, Expr c) { return max(sums(y, x, c) + bias(c), 0); }, "output");
  }

  std::vector<Tensor> arguments() const { return {input, weights, bias, output}; }

  // A tile of some pixels by some channels stays in registers, from its first product to its ReLU.
  Schedule schedule(const Target& target) const {
    const int64_t width = target.vector_registers / 8 * target.lanes(DType::f32);
    Schedule s({output});
    // With few registers across, it takes six pixels to keep the multipliers busy. Half a row of 56 then ends in a
    // tile of four, where a whole row would end in two.
    const bool is_narrow = target.vector_registers < 32;
    const Axis x = is_narrow ? s[output].split_parts(output.axis(1), 2).second : output.axis(1);
    const auto [strip, block, pixel, channel] = s[output].tile(x, output.axis(2), is_narrow ? 6 : 4, width);
    s[output].parallel(output.axis(0)).unroll(pixel).vectorize(channel);
    s[sums].reorder({sums.reduce_axis(0), sums.reduce_axis(1), sums.reduce_axis(2), sums.axis(1), sums.axis(2)});
    s[sums].compute_at(s[output], block).unroll(sums.axis(1)).vectorize(sums.axis(2));
    s[padded].compute_inline();  // Only the tiles at the border test for it.
    return s;
  }

  Tensor input, weights, bias, padded, sums, output;
};

}  // namespace taut::kernels
