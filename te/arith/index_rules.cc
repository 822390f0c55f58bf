// The simplifier's rules for i64, the type of indices.
//
//   (i + 2) * 3 - i        ->  i * 2 + 6        sums and products, by sum.h
//   (i * 8 + j) / 8        ->  i                with 0 <= j < 8, by division.h
//   min(min(i, n), i + 1)  ->  min(i, n)
//   i64(u8(j) + 1)         ->  j + 1            with 0 <= j < 8
#include "te/arith/division.h"
#include "te/arith/rules.h"

namespace taut::detail {
namespace {

// These keep each rule cheap, and the stack small. Beyond them a node stays as it is.
constexpr size_t most_choices = 6;
constexpr int deepest_widened_arithmetic = 16;
constexpr int deepest_widened_cast = 1'000;

Expr or_else(const Sum& sum, const Expr& otherwise) { return sum.overflowed ? otherwise : sum.expr(); }

// Whether it adds a term at the right place of a sum in normal form, and so is in normal form too. Most nodes of a long
// sum do, and sorting the terms again at each of them would take quadratic time.
bool appends_a_term(const Expr& e) {
  if (e->op != Op::add && e->op != Op::sub) return false;
  const Expr& sum = e->operands[0];
  const Expr& term = e->operands[1];
  const bool is_scaled = is_arithmetic(term) && term->op == Op::mul && term->operands[1].as_int().value_or(0) > 1;
  const Expr& atom = is_scaled ? term->operands[0] : term;
  if (is_polynomial(atom->op) || atom->op == Op::div || atom->op == Op::mod) return false;  // These may recombine.
  const bool ends_in_constant = (sum->op == Op::add || sum->op == Op::sub) && sum->operands[1]->op == Op::constant;
  return !ends_in_constant && !sum->variables.empty() && !atom->variables.empty() &&
         sum->variables.back()->symbol->id < atom->variables.back()->symbol->id;
}

// Arithmetic that may wrap loses that mark once the facts show that it cannot.
Expr simplify_polynomial(const Expr& e, const Facts& facts) {
  if (e->payload == may_wrap && !facts.cannot_wrap(e)) return e;
  const Expr exact = e->payload == may_wrap ? make(e->op, e->operands) : e;
  if (appends_a_term(exact)) return exact;
  return or_else(recombine(Sum::of(exact), facts), exact);
}

Expr simplify_division(const Expr& e, const Facts& facts) {
  const Division result = divide(Sum::of(e->operands[0]), Sum::of(e->operands[1]), facts);
  return or_else(recombine(e->op == Op::div ? result.quotient : result.remainder, facts), e);
}

// What an operand of a min stands for: min(a, b) + 1 gives a + 1 and b + 1, and most give just themselves. Likewise
// for a max.
std::vector<Sum> choices_in(const Expr& operand, Op min_or_max) {
  const Sum sum = Sum::of(operand);
  const auto nested = std::ranges::find_if(sum.terms, [&](const Term& term) { return term.atom->op == min_or_max; });
  // Arithmetic on data would be done once for each choice, in the innermost loop.
  const bool copies_work = operand->has_data && operand->op != min_or_max;
  if (nested == sum.terms.end() || nested->coefficient != 1 || copies_work) return {sum};
  std::vector<Sum> choices;
  for (const Expr& choice : choices_of(nested->atom, min_or_max)) {
    choices.push_back(sum.without(nested->atom) + Sum::of(choice));
  }
  return choices;
}

// Flattens a min or a max, drops the choices that cannot win, and puts the rest in a fixed order.
Expr simplify_extremum(const Expr& e, const Facts& facts) {
  const auto beats = [&](const Sum& a, const Sum& b) {
    return facts.proves_nonpositive(e->op == Op::min ? a - b : b - a);
  };
  std::vector<Sum> kept;
  for (const Expr& operand : e->operands) {
    for (const Sum& choice : choices_in(operand, e->op)) {
      if (std::ranges::any_of(kept, [&](const Sum& other) { return beats(other, choice); })) continue;
      std::erase_if(kept, [&](const Sum& other) { return beats(choice, other); });
      kept.push_back(choice);
    }
  }
  if (kept.size() > most_choices || std::ranges::any_of(kept, &Sum::overflowed)) return e;
  std::vector<Expr> choices;
  for (const Sum& choice : kept) choices.push_back(choice.expr());
  std::ranges::sort(choices, [](const Expr& a, const Expr& b) { return precedes(b, a); });
  Expr result = choices[0];
  for (size_t k = 1; k < choices.size(); ++k) result = make(e->op, {result, choices[k]});
  return result;
}

// Moves a cast to i64 inward where that gives the same, so that the other rules see into narrow arithmetic.
Expr simplify_widening(const Expr& e, const Facts& facts) {
  const Expr& narrow = e->operands[0];
  if (!is_integer(narrow->type) || narrow->type == DType::u64) return e;
  const auto widened = [&](const Expr& operand) { return facts.simplify_value(convert(DType::i64, operand)); };
  if (narrow->op == Op::cast) {  // i64(u8(x)) is i64(x), if x fits in a u8.
    const Expr& source = narrow->operands[0];
    const bool is_exact = is_integer(source->type) && narrow->depth < deepest_widened_cast && facts.cannot_wrap(narrow);
    return is_exact ? widened(source) : e;
  }
  // i64(a + b) is i64(a) + i64(b), if the narrow sum cannot wrap.
  const bool may_widen = is_polynomial(narrow->op) || op_traits(narrow->op).kind == OpClass::arithmetic;
  if (!may_widen || narrow->depth > deepest_widened_arithmetic || !facts.cannot_wrap(narrow)) return e;
  std::vector<Expr> operands;
  for (const Expr& operand : narrow->operands) operands.push_back(widened(operand));
  return facts.simplify_value(make(narrow->op, std::move(operands)));
}

// A variable that has only one value, such as that of a loop of one iteration, is that value.
Expr simplify_variable(const Expr& e, const Facts& facts) {
  const ConstantInterval limits = facts.constant_bounds(e);
  return limits.min == limits.max ? integer(static_cast<int64_t>(limits.min)) : e;
}

}  // namespace

Expr apply_index_rules(const Expr& e, const Facts& facts) {
  if (is_polynomial(e->op)) return simplify_polynomial(e, facts);
  if (e->op == Op::div || e->op == Op::mod) return simplify_division(e, facts);
  if (e->op == Op::min || e->op == Op::max) return simplify_extremum(e, facts);
  if (e->op == Op::abs && facts.constant_bounds(e->operands[0]).min >= 0) return e->operands[0];
  if (e->op == Op::cast) return simplify_widening(e, facts);
  if (e->op == Op::variable) return simplify_variable(e, facts);
  return e;
}

}  // namespace taut::detail
