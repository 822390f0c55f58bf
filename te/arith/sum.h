// The normal form of i64 index arithmetic: a constant plus multiples of atoms.
//
//   (i + 2) * (n + 3) - i / 4 - 3 * i    is    2 * [n] + 1 * [n * i] - 1 * [i / 4] + 6
//
// Equal polynomials have equal sums, so terms cancel and two indices can be compared by subtracting them. A sum keeps
// only the value: an atom that cancels takes its effects with it.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "te/arith/constant_interval.h"
#include "te/expr/node.h"

namespace taut::detail {

struct Term {
  Expr atom;  // Anything but a sum or a constant. A product has its factors in order.
  int64_t coefficient;
};

// constant + the sum of coefficient * atom, with the atoms in order and no coefficient 0.
struct Sum {
  std::vector<Term> terms = {};
  int64_t constant = 0;
  bool overflowed = false;  // A coefficient left i64 on the way, so nothing follows from this sum.

  static Sum of(const Expr& e);
  // Its terms stand in their order, so that the part that an inner loop does not change is a node of its own.
  Expr expr() const;

  int64_t coefficient_of(const Expr& atom) const;
  Sum without(const Expr& atom) const;
  // The terms that use one of the variables, and all the rest.
  std::pair<Sum, Sum> partition(const std::vector<Expr>& variables) const;
  // The greatest common divisor of the terms' coefficients; 0 if there are none.
  int64_t common_factor() const;
  // Each coefficient and the constant, divided and rounded toward zero.
  Sum divided(int64_t divisor) const;
};

Sum operator+(const Sum& a, const Sum& b);
Sum operator-(const Sum& a, const Sum& b);
Sum operator*(const Sum& a, const Sum& b);
Sum operator*(const Sum& a, int64_t factor);
Sum operator+(const Sum& a, int64_t constant);

// Whether it is an i64 add, sub, mul or neg that Sum::of looks into.
bool is_arithmetic(const Expr& e);
inline bool is_quotient_by_constant(const Expr& e) {
  return e->op == Op::div && e->operands[1].as_int().value_or(0) > 0;
}
// Of a product. Any other atom is its own only factor.
std::vector<Expr> factors_of(const Expr& atom);
Sum product(const std::vector<Expr>& factors);

// What a min or a max is taken over, through nested ones. Any other expression is its own only choice.
std::vector<Expr> choices_of(const Expr& e, Op min_or_max);

// For a comparison of integers by < or <=: the sum that is at most 0 exactly where it holds.
std::optional<Sum> as_nonpositive(const Expr& comparison);

}  // namespace taut::detail
