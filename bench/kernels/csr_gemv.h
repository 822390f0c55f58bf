// y = A x, where A is a sparse matrix in compressed rows. Every index is checked.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct CsrGemv {
  // Row i has the entries from starts(i) up to starts(i + 1).
  CsrGemv(const Expr& rows, const Expr& width, const Expr& entries)
      : starts(placeholder({rows + 1}, DType::i32, "starts")),
        columns(placeholder({entries}, DType::i32, "columns")),
        values(placeholder({entries}, DType::f32, "values")),
        x(placeholder({width}, DType::f32, "x")) {
    const auto row_times_x = [&](Expr i) {
      const Axis k = reduce_axis(starts(i), starts(i + 1), "k");
      return sum(values(k) * x(columns(k)), {k});
    };
    y = compute({rows}, row_times_x, "y");
  }

  std::vector<Tensor> arguments() const { return {starts, columns, values, x, y}; }

  // A row's values and columns are loaded in whole vectors, and only its last few under a mask.
  Schedule schedule(const Target& target) const {
    const Schedule s({y});
    s[y].parallel(y.axis(0)).vectorize(s[y].split(y.reduce_axis(0), target.lanes(DType::f32)).second);
    return s;
  }

  Tensor starts, columns, values, x, y;
};

}  // namespace taut::kernels
