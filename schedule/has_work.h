// A kernel whose outputs are all empty returns before it computes any stage.
#pragma once

#include <vector>

#include "te/tensor/definition.h"

namespace taut::detail {

// The condition, over sizes, under which it does not. An extern stage or a scatter may have an effect even if it has no
// elements.
inline Expr has_work(const std::vector<Tensor>& outputs) {
  Expr any = boolean(false);
  for (const Tensor& output : outputs) {
    if (!output->formula.is_per_element()) return boolean(true);
    Expr has_elements = boolean(true);
    for (const Expr& extent : output.shape()) has_elements = has_elements && 0 < extent;
    any = any || has_elements;
  }
  return any;
}

}  // namespace taut::detail
