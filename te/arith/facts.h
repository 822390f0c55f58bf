// What is known at a point of a loop nest, and what follows from it.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "te/arith/constant_interval.h"
#include "te/arith/sum.h"
#include "te/expr/node.h"
#include "te/expr/walk.h"

namespace taut::detail {

// Symbolic bounds, both inclusive. A null Expr stands for none.
struct Interval {
  Expr min = {}, max = {};
};

// What holds for every element of a tensor, whatever the inputs are.
struct KnownRange {
  ConstantInterval limits = {};
  Expr max = {};  // A bound over sizes, if one is known.
};

class Facts {
 public:
  Facts() = default;
  Facts(const Facts& other) : known_(other.known_) {}
  Facts(Facts&&) = default;
  Facts& operator=(const Facts& other) { return *this = Facts(other); }
  Facts& operator=(Facts&&) = default;
  ~Facts() = default;

  // begin <= variable < end, and so begin < end. Bind outer loops first.
  void bind(const Expr& variable, const Expr& begin, const Expr& end);
  // A range that holds wherever this expression, such as a read, is evaluated.
  void bound(const Expr& e, ConstantInterval limits);
  void assume(const Expr& condition);
  // Copies that know one thing more.
  Facts assuming(const Expr& condition) const;
  Facts binding(const Expr& variable, const Expr& begin, const Expr& end) const;

  // Of an integer or boolean expression.
  ConstantInterval constant_bounds(const Expr& e) const;
  ConstantInterval constant_bounds(const Sum& sum) const;

  // Of an integer that i64 holds.
  Sum as_sum(const Expr& e) const {
    return Sum::of(e->type == DType::i64 ? e : simplify_around_effects(convert(DType::i64, e)));
  }
  // Whether an integer operation gives its mathematical result, whatever its operands are.
  bool cannot_wrap(const Expr& e) const { return unwrapped_limits(e).within(bounds_of_type(e->type)); }

  // False means "not known".
  bool proves(const Expr& condition) const { return is_true(simplify(condition)); }
  bool proves_nonpositive(const Sum& sum) const;
  bool proves_at_most(const Expr& a, const Expr& b) const { return proves_nonpositive(Sum::of(a) - Sum::of(b)); }

  // An equal expression, with index arithmetic in normal form and known conditions folded. The operands of
  // each effect are simplified under its guard.
  Expr simplify(const Expr& e) const;
  std::vector<Expr> simplify(const std::vector<Expr>& exprs) const;

  // The same, but effects stay exactly as they are.
  Expr simplify_around_effects(const Expr& e) const;

  // Of a bound variable.
  const Interval* range_of(const Expr& variable) const;
  // Sums that are assumed to be at most 0.
  const std::vector<Sum>& relations() const { return known_.relations; }
  bool is_assumed(const Expr& condition) const { return contains(known_.conditions, condition); }

 private:
  class Prover;
  void assume_comparison(const Expr& comparison);
  void assume_nonpositive(const Sum& sum);
  Facts in_case(const Expr& condition) const;
  bool may_look_into_cases() const;
  void forget();
  ConstantInterval atom_limits(const Expr& atom) const;
  ConstantInterval unwrapped_limits(const Expr& e) const;
  ConstantInterval select_limits(const Expr& e) const;
  KnownRange range_of_read(const Expr& read) const;

  struct Known {
    std::unordered_map<Expr, Interval> ranges;
    std::unordered_map<Expr, ConstantInterval> limits;
    std::vector<Sum> relations;
    std::vector<Expr> conditions;
  } known_;

  mutable std::unordered_map<Expr, ConstantInterval> limits_cache_, atom_cache_;
  mutable ExprMap simplified_, simplified_around_effects_;
  mutable int depth_ = 0;  // Of the recursion in atom_limits.
  int cases_ = 0;          // The selects whose sides are being looked into.
  // A case starts with nothing remembered, so all the proofs in it share one allowance.
  std::shared_ptr<int> case_steps_left_;
};

}  // namespace taut::detail
