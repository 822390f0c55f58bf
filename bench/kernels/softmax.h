// The softmax of each row.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Softmax {
  explicit Softmax(int64_t rows = 4096, int64_t columns = 1000)
      : columns(columns), input(placeholder({rows, columns}, DType::f32, "input")) {
    const Axis k = reduce_axis(columns, "k");
    peak = compute({rows}, [&](Expr i) { return reduce_max(input(i, k), {k}); }, "peak");
    powers = compute(input.shape(), [&](Expr i, Expr j) { return exp(input(i, j) - peak(i)); }, "powers");
    total = compute({rows}, [&](Expr i) { return sum(powers(i, k), {k}); }, "total");
    output = compute(input.shape(), [&](Expr i, Expr j) { return powers(i, j) * (1 / total(i)); }, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // Row by row, so that every pass but the first finds its data in the nearest cache.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32);
    const int64_t line = target.caches.line_bytes / byte_size(DType::f32);
    // The steps of exp wait for one another, so narrow registers take it four at a time.
    const int64_t exp_lanes = lanes < line ? 4 * lanes : lanes;
    Schedule s({output});
    const Axis row = output.axis(0);
    s[output].parallel(row).vectorize(s[output].split(output.axis(1), line).second).stream_stores();
    // The next row arrives while exp keeps the core busy.
    const auto [step, lane] = s[powers].split(powers.axis(1), exp_lanes);
    s[powers].compute_at(s[output], row).vectorize(lane).prefetch(input, step, (columns / exp_lanes) + 1);
    for (const Tensor& reduction : {peak, total}) {
      // A vector of four registers is four accumulators, none of which waits for another.
      const Axis accumulator = s[reduction].split(reduction.reduce_axis(0), 4 * lanes).second;
      s[reduction].compute_at(s[output], row).vectorize(accumulator);
    }
    return s;
  }

  int64_t columns;
  Tensor input, peak, powers, total, output;
};

}  // namespace taut::kernels
