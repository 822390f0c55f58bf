// From expressions to isl's sets and functions.
//
//   for i in 0..n: if X(i) < i     becomes     [p0, p1, p2] -> { [] : 0 <= p0 < p1 and p2 < p0 }
//
// Every loop, size and unknown is a parameter of isl's, so a set has no dimensions until a question gives it some.
#pragma once

#include <isl/cpp.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "te/arith/exact.h"

namespace taut::detail {

// Thrown where an expression, or an answer, is too large to be worth the work.
struct TooLarge {};

// The isl context of one question, and the expressions that its parameters stand for.
class Solver {
 public:
  explicit Solver(int64_t operation_limit);

  isl::ctx context() const { return context_.get(); }
  isl::id parameter(const Expr& e);
  // The expression behind each parameter of a space.
  std::vector<Expr> parameters_of(const isl::space& space) const;
  // Charges for work that isl does not count.
  void spend(int64_t steps = 1);

 private:
  std::unique_ptr<isl_ctx, decltype(&isl_ctx_free)> context_;
  std::unordered_map<Expr, isl::id> parameters_;
  std::unordered_map<const isl_id*, Expr> meanings_;
  int64_t steps_left_;
};

// Calls `question` with a Solver of its own. If that runs out of operations, the result says so.
template <class Result, class Question>
Result ask_isl(int64_t operation_limit, const Question& question) {
  Solver solver(operation_limit);
  try {
    Result result = question(solver);
    // A few of isl's functions carry on after an error.
    if (isl_ctx_last_error(solver.context().get()) == isl_error_none) return result;
  } catch (const isl::exception&) {  // NOLINT(bugprone-empty-catch): past the limit, isl fails in many ways.
  } catch (const TooLarge&) {        // NOLINT(bugprone-empty-catch)
  }
  return {Answer::out_of_operations};
}

// The points of a domain, and expressions as functions of them.
class Points {
 public:
  Points(Solver& solver, const IterationDomain& domain);

  // Translating an expression may add what is known of its unknowns, so ask for this afterwards.
  const isl::set& set() const { return set_; }
  bool has_unknowns() const { return !unknowns_.empty(); }

  // Of an integer or boolean expression.
  isl::pw_aff value(const Expr& e);
  // The points at which a condition is false.
  isl::set violating(const Expr& condition);

 private:
  isl::pw_aff translate(const Expr& e);
  isl::pw_aff constant(const isl::val& number) const;
  isl::pw_aff parameter(const Expr& e);
  isl::pw_aff choose(const Expr& condition, const isl::pw_aff& if_true, const isl::pw_aff& if_false);
  isl::pw_aff polynomial(const Expr& e);
  isl::pw_aff unknown(const Expr& e);
  isl::set where(const Expr& condition, bool truth);
  isl::set translate_condition(const Expr& condition, bool truth);

  void assume(const Expr& condition);
  bool always(const Expr& condition) { return violating(condition).is_empty(); }
  bool always_equal(const Expr& a, const Expr& b);
  bool same_application(const Expr& a, const Expr& b);
  void assume_what_is_known_of(const Expr& unknown);
  void assume_what_is_known_of_product(const Expr& product);

  Solver& solver_;
  std::vector<IterationDomain::Dimension> loops_;
  isl::set universe_, set_;
  std::vector<Expr> unknowns_;
  std::unordered_map<Expr, isl::pw_aff> values_;
  std::unordered_map<Expr, isl::set> where_true_, where_false_;
};

// Throws TooLarge for a number that is near the ends of i64.
int64_t to_int64(const isl::val& number);

}  // namespace taut::detail
