// Decides a claim about indices exactly, with isl, where the simplifier's rules give up.
//
//   for o in 0..(n + 7) / 8: for i in 0..8:     o * 8 < n         yes
//                                               o * 8 + i < n     no, at n = 1, o = 0, i = 1
//
// What is not quasi-affine (data, a product of variables, floats) counts as an unknown integer, the same one wherever
// the same expression stands. A question may spend `operation_limit` of isl's operations, and never throws for that.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "te/expr/node.h"

namespace taut::detail {

// The points of some loops at which all the guards hold.
struct IterationDomain {
  // Runs `variable` from 0 up to `extent`, which may use the variables before it.
  struct Dimension {
    Expr variable, extent;
  };

  std::vector<Dimension> loops = {};
  std::vector<Expr> guards = {};

  std::vector<Expr> variables() const;
};

enum class Answer : uint8_t { yes, no, not_affine, out_of_operations };

struct Decision {
  Answer answer;
  std::vector<std::pair<Expr, int64_t>> counterexample = {};  // For `no`: a value for each loop and size.
};

// Whether `claim` holds at every point of the domain, for all sizes. `no` rests on no unknown.
Decision decide(const IterationDomain& domain, const Expr& claim, int64_t operation_limit);

}  // namespace taut::detail
