// The transpose of an f32 matrix.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Transpose {
  explicit Transpose(int64_t rows = 2048, int64_t columns = 2048)
      : input(placeholder({rows, columns}, DType::f32, "input")), output(op::transpose(input, {1, 0})) {}

  std::vector<Tensor> arguments() const { return {input, output}; }

  // The unrolled rows of a tile read neighbouring columns, which makes them whole vectors and shuffles. A strip of 32
  // rows of the input gives each row of the output two whole cache lines.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32);
    Schedule s({output});
    const auto [step, strip, row, column] = s[output].tile(output.axis(0), output.axis(1), lanes, 32);
    const auto [line, lane] = s[output].split(column, 16);
    s[output].reorder({strip, step, line, row, lane}).parallel(strip).unroll(row).vectorize(lane).stream_stores();
    return s;
  }

  Tensor input, output;
};

}  // namespace taut::kernels
