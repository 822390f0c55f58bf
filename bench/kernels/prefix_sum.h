// The running sums of a vector.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct PrefixSum {
  PrefixSum(int64_t length, DType type) : input(placeholder({length}, type, "input")), sums(op::cumsum(input, 0)) {}

  std::vector<Tensor> arguments() const { return {input, sums}; }

  // A vector is scanned in a few shuffles and adds, and only its total is waited for by the next.
  Schedule schedule(const Target& target) const {
    // A shuffle across the halves of a 32-byte register is slow, and a longer vector needs fewer for each element.
    const bool has_halves = target.vector_bytes == 32;
    const Schedule s({sums});
    const auto [step, lane] = s[sums].split(sums.axis(0), (has_halves ? 4 : 1) * target.lanes(input.dtype()));
    s[sums].vectorize(lane);
    if (has_halves) s[sums].prefetch(input, step, 32);
    return s;
  }

  Tensor input, sums;
};

}  // namespace taut::kernels
