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
    const int64_t registers = target.vector_bytes == 32 ? 4 : 1;
    const Schedule s({sums});
    s[sums].vectorize(s[sums].split(sums.axis(0), registers * target.lanes(input.dtype())).second);
    return s;
  }

  Tensor input, sums;
};

}  // namespace taut::kernels
