// Finds the iterations of a loop in which the guards inside it hold for all lanes and all unrolled copies.
//
//   for o in 0..n:
//     vectorized for l in 0..8:                         is steady where    8 * o + 7 < m
//       if 8 * o + l < m: b[8 * o + l] = ...
//
// Each condition is settled at the innermost rolled loop that it uses, so those of inner rolled loops are left alone.
#pragma once

#include <vector>

#include "lower/visit.h"

namespace taut::detail {

struct SteadyState {
  std::vector<Expr> conditions = {};  // Over the loop's variable. With none, no iteration is better than another.
  Facts facts = {};                   // What is known where they all hold.
  bool is_innermost = true;           // No rolled loop lies inside.
  bool has_vectors = false;
};

// `part` is the body of `loop` or a piece of it, and `facts` hold there.
SteadyState steady_state_of(const For& loop, const Stmt& part, const Facts& facts);

}  // namespace taut::detail
