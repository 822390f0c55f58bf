// What is known at a point of a loop nest, and what follows from it. TVM calls this an analyzer.
//
//   Facts facts;
//   facts.bind(j, 0, 8);                     // for j in 0..8
//   facts.assume(i * 8 + j < n);             //   if i * 8 + j < n
//   facts.simplify((i * 8 + j) % 8);         // j
//   facts.constant_bounds(j / 2);            // 0 to 3
//   facts.proves(i * 8 < n);                 // true
//
// facts.cc gathers the facts, constant_bounds.cc and prover.cc draw bounds from them, and simplify.cc rewrites. Every
// question has a fixed allowance of work, beyond which its answer is looser but never wrong.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "te/arith/constant_interval.h"
#include "te/arith/persistent_map.h"
#include "te/arith/relations.h"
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

// A copy takes constant time, and starts with no answers remembered. Remembering changes even a const Facts, so each
// thread needs a copy of its own.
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
  // The condition has been evaluated, and holds.
  void assume(const Expr& condition);
  // Copies that know one thing more.
  Facts assuming(const Expr& condition) const;
  Facts binding(const Expr& variable, const Expr& begin, const Expr& end) const;

  // Of an integer or boolean expression.
  ConstantInterval constant_bounds(const Expr& e) const;
  ConstantInterval constant_bounds(const Sum& sum) const;

  // Of an integer that i64 holds.
  Sum as_sum(const Expr& e) const {
    return Sum::of(e->type == DType::i64 ? e : simplify_value(convert(DType::i64, e)));
  }
  // Whether an integer operation gives its mathematical result, whatever its operands are.
  bool cannot_wrap(const Expr& e) const { return unwrapped_bounds(e).within(bounds_of_type(e->type)); }

  // Whether it holds wherever it has a value, that is, unless a check in it fails. False means "not known".
  bool proves(const Expr& condition) const;
  bool proves_nonpositive(const Sum& sum) const;
  bool proves_at_most(const Expr& a, const Expr& b) const { return proves_nonpositive(Sum::of(a) - Sum::of(b)); }

  // An expression that does the same, with index arithmetic in normal form and known conditions folded. The operands
  // of each effect are simplified under its guard. A read whose value cannot matter may go, but no call does, and no
  // check that can fail.
  Expr simplify(const Expr& e) const;
  std::vector<Expr> simplify(const std::vector<Expr>& exprs) const;
  // The same, but effects stay exactly as they are.
  Expr simplify_around_effects(const Expr& e) const;
  // Like that, but only the value is kept, and checks may go. This is for asking questions, and never for code.
  Expr simplify_value(const Expr& e) const;

  // Of a bound variable.
  const Interval* range_of(const Expr& variable) const { return known_.ranges.find(variable); }
  const Relations& relations() const { return known_.relations; }
  // Whether this very condition was assumed, alone or as a part of a conjunction.
  bool is_assumed(const Expr& condition) const { return known_.conditions.find(condition) != nullptr; }

 private:
  class Prover;

  // facts.cc
  void assume_conjunct(const Expr& condition);
  void assume_comparison(const Expr& comparison);
  void assume_nonpositive(const Sum& sum);
  void add_relation(const Sum& sum, int& allowance);
  void bound_sole_atom(const Sum& relation);
  bool is_all_assumed(const Expr& conjunction) const;
  Facts in_case(const Expr& condition) const;
  bool may_look_into_cases() const;
  void forget() { memo_ = {}; }

  // constant_bounds.cc
  ConstantInterval atom_bounds(const Expr& atom) const;
  ConstantInterval unwrapped_bounds(const Expr& e) const;
  ConstantInterval select_bounds(const Expr& e) const;
  KnownRange range_of_read(const Expr& read) const;

  struct Known {
    PersistentMap<Interval> ranges;          // Of loop variables.
    PersistentMap<ConstantInterval> limits;  // Of any expressions.
    PersistentMap<bool> conditions;          // A set.
    Relations relations;
  };
  // Answers, which hold until a fact is added.
  struct Memo {
    std::unordered_map<Expr, ConstantInterval> bounds, atom_bounds;
    Replacements simplified, simplified_around_effects, simplified_values;
    std::unordered_map<Expr, Known> assuming;
  };

  Known known_;
  mutable Memo memo_;
  mutable int depth_ = 0;  // Of the recursion in atom_bounds.
  int cases_ = 0;          // The selects whose sides are being looked into.
  // A case starts with nothing remembered, so all the proofs in it share one allowance.
  std::shared_ptr<int> case_steps_left_;
};

}  // namespace taut::detail
