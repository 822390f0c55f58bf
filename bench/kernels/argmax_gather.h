// Finds the best score of each row, and picks the value at that place.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct ArgmaxGather {
  explicit ArgmaxGather(int64_t rows = 16, int64_t columns = 1369)
      : scores(placeholder({rows, columns}, DType::f32, "scores")),
        values(placeholder({rows, columns}, DType::f32, "values")),
        best(op::argmax(scores, 1, {.keep_dims = true})),
        picked(op::gather_elements(values, best, 1)) {}

  std::vector<Tensor> arguments() const { return {scores, values, picked}; }

  // Each lane of four registers keeps its own best score, and where that was. This is too little work for threads.
  Schedule schedule(const Target& target) const {
    Schedule s({picked});
    s[best].vectorize(s[best].split(best.reduce_axis(0), 4 * target.lanes(DType::f32)).second);
    return s;
  }

  Tensor scores, values, best, picked;
};

}  // namespace taut::kernels
