// A 3 x 3 box blur of 16-bit pixels, as two passes. The input has a border of one pixel.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Blur {
  explicit Blur(int64_t size = 4096) : input(placeholder({size + 2, size + 2}, DType::u16, "input")) {
    const auto across = [&](Expr y, Expr x) { return (input(y, x) + input(y, x + 1) + input(y, x + 2)) / 3; };
    const auto down = [&](Expr y, Expr x) { return (rows(y, x) + rows(y + 1, x) + rows(y + 2, x)) / 3; };
    rows = compute({size + 2, size}, across, "rows");
    output = compute({size, size}, down, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // A cache line from each of a few rows at a time, which share their horizontal sums in registers.
  Schedule schedule(const Target& target) const {
    // Streaming pays only where one instruction writes a whole line. Elsewhere more rows keep more misses in flight.
    const bool streams = target.vector_bytes >= target.caches.line_bytes;
    const int64_t line = target.caches.line_bytes / byte_size(DType::u16);
    Schedule s({output});
    const SplitOptions tails{.tail = streams ? Tail::guard : Tail::shift};
    const auto [strip, step, row, lane] = s[output].tile(output.axis(0), output.axis(1), streams ? 4 : 6, line, tails);
    s[output].parallel(strip).unroll(row).vectorize(lane);
    if (streams) s[output].prefetch(input, step, 8).stream_stores();
    s[rows].compute_inline();
    return s;
  }

  Tensor input, rows, output;
};

}  // namespace taut::kernels
