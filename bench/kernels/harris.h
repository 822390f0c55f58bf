// Harris's measure of corners, for planar RGB. The input has a border of two pixels.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Harris {
  explicit Harris(int64_t height = 1536, int64_t width = 2560)
      : input(placeholder({3, height + 4, width + 4}, DType::f32, "input")) {
    const auto weigh = [&](Expr y, Expr x) {
      return (0.299F * input(0, y, x)) + (0.587F * input(1, y, x)) + (0.114F * input(2, y, x));
    };
    gray = compute({height + 4, width + 4}, weigh, "gray");

    const auto sobel = [&](Expr y, Expr x) {
      const auto across = [&](int row) { return gray(y + row, x + 2) - gray(y + row, x); };
      const auto down = [&](int column) { return gray(y + 2, x + column) - gray(y, x + column); };
      const Expr dx = (across(0) + (2 * across(1)) + across(2)) * (1.0F / 12);
      const Expr dy = (down(0) + (2 * down(1)) + down(2)) * (1.0F / 12);
      return Tuple{dx, dy};
    };
    slopes = compute_tuple({height + 2, width + 2}, sobel, "slopes");

    const auto respond = [&](Expr y, Expr x) {
      const auto box = [&](const Tensor& a, const Tensor& b) {
        const auto product = [&](int row, int column) { return a(y + row, x + column) * b(y + row, x + column); };
        const auto line = [&](int row) { return product(row, 0) + product(row, 1) + product(row, 2); };
        return line(0) + line(1) + line(2);
      };
      const Expr xx = box(slopes[0], slopes[0]), yy = box(slopes[1], slopes[1]), xy = box(slopes[0], slopes[1]);
      return (xx * yy) - (xy * xy) - (0.04F * (xx + yy) * (xx + yy));
    };
    output = compute({height, width}, respond, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // Two windows slide down each strip. The rows of a band are unrolled, and share most of their loads and products.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32);
    Schedule s({output});
    const auto [strip, rows] = s[output].split(output.axis(0), 192);
    const auto [band, step, row, lane] = s[output].tile(rows, output.axis(1), 6, lanes);
    s[output].parallel(strip).unroll(row).vectorize(lane);
    for (const Tensor& t : {gray, slopes[0]}) {
      s[t].compute_at(s[output], band).store_at(s[output], strip).storage_align(t.axis(0), lanes, 0);
      s[t].vectorize(s[t].split(t.axis(1), lanes, {.tail = Tail::shift}).second);
    }
    return s;
  }

  Tensor input, gray, output;
  std::vector<Tensor> slopes;
};

}  // namespace taut::kernels
