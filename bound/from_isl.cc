#include "bound/from_isl.h"

#include <isl/constraint.h>

#include "te/arith/sum.h"

namespace taut::detail {
namespace {

// A longer choice would cost more in each iteration than a looser region does.
constexpr unsigned most_pieces = 16;

// A function whose coefficients may be fractions is its numerator over this.
int64_t denominator_of(const isl::aff& function) {
  return to_int64(isl::manage(isl_aff_get_denominator_val(function.get())));
}

Expr floor_of(const Solver& solver, const isl::aff& function, std::span<const Expr> dimensions);

// isl has three kinds of term: parameters, dimensions, and floors of other such functions.
Sum numerator_of(const Solver& solver, const isl::aff& function, std::span<const Expr> dimensions) {
  const isl::aff whole = function.scale(denominator_of(function));
  Sum sum{.constant = to_int64(whole.constant_val())};
  const auto add_terms = [&](isl_dim_type type, const auto& atom) {
    for (int i = 0; i < isl_aff_dim(whole.get(), type); ++i) {
      const int64_t coefficient = to_int64(isl::manage(isl_aff_get_coefficient_val(whole.get(), type, i)));
      if (coefficient != 0) sum = sum + Sum::of(convert(DType::i64, atom(i))) * coefficient;
    }
  };
  const std::vector<Expr> parameters = solver.parameters_of(isl::manage(isl_aff_get_domain_space(whole.get())));
  add_terms(isl_dim_param, [&](int i) { return parameters[i]; });
  add_terms(isl_dim_in, [&](int i) { return dimensions[i]; });
  add_terms(isl_dim_div,
            [&](int i) { return floor_of(solver, isl::manage(isl_aff_get_div(whole.get(), i)), dimensions); });
  if (sum.overflowed) throw TooLarge{};
  return sum;
}

Expr floor_of(const Solver& solver, const isl::aff& function, std::span<const Expr> dimensions) {
  return make(Op::div, {numerator_of(solver, function, dimensions).expr(), integer(denominator_of(function))});
}

// sum >= 0 or sum == 0, with the negative terms moved to the left.
Expr comparison_of(Op op, const Sum& sum) {
  Sum left, right{.constant = sum.constant};
  for (const Term& term : sum.terms) (term.coefficient < 0 ? left : right).terms.push_back(term);
  return make(op, {(left * -1).expr(), right.expr()});
}

}  // namespace

std::vector<Expr> conditions_of(const Solver& solver, const isl::basic_set& set, std::span<const Expr> dimensions) {
  const std::unique_ptr<isl_constraint_list, decltype(&isl_constraint_list_free)> constraints(
      isl_basic_set_get_constraint_list(set.get()), isl_constraint_list_free);
  if (!constraints) throw TooLarge{};

  std::vector<Expr> conditions;
  for (int i = 0; i < isl_constraint_list_size(constraints.get()); ++i) {
    const std::unique_ptr<isl_constraint, decltype(&isl_constraint_free)> constraint(
        isl_constraint_list_get_at(constraints.get(), i), isl_constraint_free);
    const Sum sum = numerator_of(solver, isl::manage(isl_constraint_get_aff(constraint.get())), dimensions);
    conditions.push_back(comparison_of(isl_constraint_is_equality(constraint.get()) ? Op::eq : Op::le, sum));
  }
  return conditions;
}

std::vector<std::vector<Expr>> alternatives_of(const Solver& solver, const isl::set& set) {
  const isl::set explicit_set = isl::manage(isl_set_compute_divs(set.copy()));
  if (explicit_set.n_basic_set() > most_pieces) throw TooLarge{};
  std::vector<std::vector<Expr>> alternatives;
  explicit_set.foreach_basic_set(
      [&](const isl::basic_set& part) { alternatives.push_back(conditions_of(solver, part)); });
  return alternatives;
}

Expr condition_of(const Solver& solver, const isl::set& set) {
  Expr condition = boolean(false);
  for (const std::vector<Expr>& conditions : alternatives_of(solver, set)) {
    condition = make(Op::logical_or, {condition, conjunction(conditions)});
  }
  return condition;
}

Expr expression_of(const Solver& solver, const isl::pw_aff& function) {
  if (function.n_piece() > most_pieces) throw TooLarge{};
  Expr result;
  isl::set covered;
  // The first piece is the last else. Each later one is tested only for what tells it from the pieces so far.
  function.foreach_piece([&](const isl::set& domain, const isl::multi_aff& piece) {
    const Expr value = floor_of(solver, piece.at(0), {});
    covered = result.defined() ? covered.unite(domain).coalesce() : domain;
    result = result.defined() ? make(Op::select, {condition_of(solver, domain.gist(covered)), value, result}) : value;
  });
  return result.defined() ? result : integer(0);
}

}  // namespace taut::detail
