// The transpose of an f32 matrix.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Transpose {
  explicit Transpose(int64_t rows = 2048, int64_t columns = 2048)
      : input(placeholder({rows, columns}, DType::f32, "input")), output(op::transpose(input, {1, 0})) {}

  std::vector<Tensor> arguments() const { return {input, output}; }

  // The unrolled rows of a tile read neighbouring columns, which makes them whole vectors and shuffles. The input's
  // rows are a power of two apart and push one another out of the cache, so a line must be used up when it is read.
  Schedule schedule(const Target& target) const {
    return target.vector_bytes >= target.caches.line_bytes ? in_registers(target) : through_a_block(target);
  }

  // A strip of 32 rows of the input gives each row of the output two whole cache lines.
  Schedule in_registers(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32);
    Schedule s({output});
    const auto [step, strip, row, column] = s[output].tile(output.axis(0), output.axis(1), lanes, 32);
    const auto [line, lane] = s[output].split(column, 16);
    s[output].reorder({strip, step, line, row, lane}).parallel(strip).unroll(row).vectorize(lane).stream_stores();
    return s;
  }

  // One line from each of 128 rows is transposed into the nearest cache, and leaves it in whole lines.
  Schedule through_a_block(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32), line = target.caches.line_bytes / byte_size(DType::f32);
    Schedule s({output});
    const Tensor block = s.cache_write(output, "block");
    const auto [step, strip, row, column] = s[output].tile(output.axis(0), output.axis(1), line, 128);
    s[output].reorder({strip, step}).parallel(strip).vectorize(s[output].split(column, line).second).stream_stores();

    const auto [down, across, tile_row, lane] = s[block].tile(block.axis(0), block.axis(1), lanes, lanes);
    s[block].compute_at(s[output], step).storage_align(block.axis(0), 2 * line, line);  // Spreads it over the sets.
    s[block].reorder({across, down}).unroll(tile_row).vectorize(lane);
    return s;
  }

  Tensor input, output;
};

}  // namespace taut::kernels
