#include "te/arith/to_isl.h"

#include <algorithm>
#include <array>
#include <limits>

#include "te/arith/facts.h"

namespace taut::detail {
namespace {

// The translation recurses, and no question about a deeper expression would fit in an operation limit.
constexpr int deepest_expression = 200;

Expr le_node(const Expr& a, const Expr& b) { return make(Op::le, {a, b}); }
Expr lt_node(const Expr& a, const Expr& b) { return make(Op::lt, {a, b}); }

// isl takes at most a long at a time.
isl::val isl_number(isl::ctx context, Wide number) {
  const auto high = static_cast<long>(number >> 32);
  const auto low = static_cast<long>(number & 0xffffffff);
  return high == 0 ? isl::val(context, low) : isl::val(context, high).mul(1L << 32).add(low);
}

bool is_literal(const Expr& e) { return e->op == Op::constant; }
bool is_exact_i64(const Expr& e) { return e->type == DType::i64 && e->payload != may_wrap; }

}  // namespace

int64_t to_int64(const isl::val& number) {
  // The margin leaves room for the sums that the number goes into.
  if (!number.is_int() || number.abs().gt(std::numeric_limits<int64_t>::max() / 4)) throw TooLarge{};
  return number.num_si();
}

Solver::Solver(int64_t operation_limit) : context_(isl_ctx_alloc(), isl_ctx_free), steps_left_(operation_limit) {
  if (!context_) throw std::bad_alloc();
  isl_options_set_on_error(context_.get(), ISL_ON_ERROR_CONTINUE);
  // To isl, a limit of 0 is none.
  isl_ctx_set_max_operations(context_.get(), static_cast<unsigned long>(std::max<int64_t>(operation_limit, 1)));
}

isl::id Solver::parameter(const Expr& e) {
  if (const auto found = parameters_.find(e); found != parameters_.end()) return found->second;
  const std::string name = "p" + std::to_string(parameters_.size());
  const isl::id id = isl::manage(isl_id_alloc(context_.get(), name.c_str(), nullptr));
  meanings_.emplace(id.get(), e);
  return parameters_.emplace(e, id).first->second;
}

std::vector<Expr> Solver::parameters_of(const isl::space& space) const {
  std::vector<Expr> parameters;
  for (int p = 0; p < isl_space_dim(space.get(), isl_dim_param); ++p) {
    parameters.push_back(meanings_.at(isl::manage(isl_space_get_dim_id(space.get(), isl_dim_param, p)).get()));
  }
  return parameters;
}

void Solver::spend(int64_t steps) {
  steps_left_ -= steps;
  if (steps_left_ < 0) throw TooLarge{};
}

Points::Points(Solver& solver, const IterationDomain& domain) : solver_(solver), loops_(domain.loops) {
  isl::space space = isl::space::unit(solver.context());
  for (const auto& loop : loops_) space = space.add_param(solver.parameter(loop.variable));
  set_ = universe_ = isl::set::universe(space.add_unnamed_tuple(0));

  for (const auto& loop : loops_) values_.emplace(loop.variable, parameter(loop.variable));
  for (const auto& loop : loops_) {
    assume(le_node(integer(0), loop.variable));
    assume(lt_node(loop.variable, loop.extent));
  }
  for (const Expr& guard : domain.guards) assume(guard);
}

isl::pw_aff Points::value(const Expr& e) {
  if (const auto found = values_.find(e); found != values_.end()) return found->second;
  if (e->depth > deepest_expression) throw TooLarge{};
  const isl::pw_aff result = translate(e);
  values_.emplace(e, result);
  return result;
}

isl::set Points::violating(const Expr& condition) {
  const isl::set violations = where(condition, false);
  return set_.intersect(violations);
}

// isl's integers never overflow, so arithmetic that may wrap is an unknown. So is any other operation, which is safe.
isl::pw_aff Points::translate(const Expr& e) {
  if (is_literal(e)) return constant(isl_number(solver_.context(), integer_value(e)));
  if (e->type == DType::boolean) return choose(e, value(integer(1)), value(integer(0)));

  // Braces fix the order of evaluation, and with it that of the parameters.
  const auto both = [&] { return std::array{value(e->operands[0]), value(e->operands[1])}; };
  switch (e->op) {
    case Op::neg: return is_exact_i64(e) ? value(e->operands[0]).neg() : unknown(e);
    case Op::add:
    case Op::sub:
    case Op::mul: {
      if (!is_exact_i64(e)) return unknown(e);
      if (e->op == Op::mul && std::ranges::none_of(e->operands, is_literal)) return polynomial(e);
      const auto [a, b] = both();
      return e->op == Op::add ? a.add(b) : e->op == Op::sub ? a.sub(b) : a.mul(b);
    }
    case Op::div:
    case Op::mod: {
      if (!is_literal(e->operands[1]) || (e->type != DType::i64 && integer_value(e->operands[1]) < 0)) {
        return unknown(e);
      }
      if (e->operands[1]->payload == 0) return value(integer(0));
      const auto [a, b] = both();
      const isl::pw_aff quotient = a.div(b).floor();
      return e->op == Op::div ? quotient : a.sub(quotient.mul(b));
    }
    case Op::min:
    case Op::max: {
      const auto [a, b] = both();
      return e->op == Op::min ? a.min(b) : a.max(b);
    }
    case Op::abs: {
      if (e->type != DType::i64 || e->has_data) return unknown(e);  // Data may be the lowest value, which wraps.
      const isl::pw_aff a = value(e->operands[0]);
      return a.max(a.neg());
    }
    case Op::select: {
      const isl::pw_aff if_true = value(e->operands[1]);
      return choose(e->operands[0], if_true, value(e->operands[2]));
    }
    case Op::cast: {
      const DType from = e->operands[0]->type;
      const bool widens = !is_float(from) && bounds_of_type(from).within(bounds_of_type(e->type));
      return widens ? value(e->operands[0]) : unknown(e);
    }
    case Op::variable: {
      if (!is_size(e)) return unknown(e);
      values_.emplace(e, parameter(e));
      assume(le_node(integer(0), e));
      if (const int64_t most = e->as<Variable>().most; most < max_size_var) assume(le_node(e, integer(most)));
      return values_.at(e);
    }
    default: return unknown(e);
  }
}

isl::pw_aff Points::constant(const isl::val& number) const { return universe_.pw_aff_on_domain(number); }

isl::pw_aff Points::parameter(const Expr& e) {
  const isl::id id = solver_.parameter(e);
  return universe_.space().add_param(id).param_aff_on_domain(id);
}

isl::pw_aff Points::choose(const Expr& condition, const isl::pw_aff& if_true, const isl::pw_aff& if_false) {
  const isl::pw_aff taken = if_true.intersect_domain(where(condition, true));
  return taken.union_add(if_false.intersect_domain(where(condition, false)));
}

// Multiplied out, so that (i + 1) * n and i * n share an unknown.
isl::pw_aff Points::polynomial(const Expr& e) {
  const Sum sum = Sum::of(e);
  if (sum.overflowed) return unknown(e);
  isl::pw_aff result = value(integer(sum.constant));
  for (const auto& [atom, coefficient] : sum.terms) {
    result = result.add((is_arithmetic(atom) ? unknown(atom) : value(atom)).scale(coefficient));
  }
  return result;
}

// A parameter that stands for the expression. X(i) and X(i + j / 8) share one where j / 8 is always 0.
isl::pw_aff Points::unknown(const Expr& e) {
  if (contains(unknowns_, e)) return parameter(e);
  const std::vector<Expr> others = unknowns_;
  unknowns_.push_back(e);  // First, because one of the others may have it as an argument.
  for (const Expr& other : others) {
    if (!same_application(e, other)) continue;
    std::erase_if(unknowns_, [&](const Expr& known) { return known.same_as(e); });
    return parameter(other);
  }
  const isl::pw_aff result = parameter(e);
  values_.emplace(e, result);
  if (e->type != DType::i64) {
    const ConstantInterval limits = bounds_of_type(e->type);
    set_ = set_.intersect(result.ge_set(constant(isl_number(solver_.context(), limits.min))))
               .intersect(result.le_set(constant(isl_number(solver_.context(), limits.max))));
  }
  assume_what_is_known_of(e);
  return result;
}

// Negation is pushed down to the comparisons, because complements of sets are dear.
isl::set Points::where(const Expr& condition, bool truth) {
  auto& known = truth ? where_true_ : where_false_;
  if (const auto found = known.find(condition); found != known.end()) return found->second;
  if (condition->depth > deepest_expression) throw TooLarge{};
  const isl::set result = translate_condition(condition, truth);
  known.emplace(condition, result);
  return result;
}

isl::set Points::translate_condition(const Expr& condition, bool truth) {
  const std::vector<Expr>& operands = condition->operands;
  const Op op = condition->op;
  if (op == Op::constant) return is_true(condition) == truth ? universe_ : isl::set::empty(universe_.space());
  if (op == Op::check) return where(operands[1], truth);
  if (op == Op::logical_not) return where(operands[0], !truth);
  if (op == Op::logical_and || op == Op::logical_or) {
    const isl::set first = where(operands[0], truth), second = where(operands[1], truth);
    return (op == Op::logical_and) == truth ? first.intersect(second) : first.unite(second);
  }
  if (op == Op::select) {
    const std::array parts{where(operands[0], true), where(operands[1], truth), where(operands[0], false),
                           where(operands[2], truth)};
    return parts[0].intersect(parts[1]).unite(parts[2].intersect(parts[3]));
  }
  if (is_comparison(op) && !is_float(operands[0]->type)) {
    const isl::pw_aff a = value(operands[0]), b = value(operands[1]);
    if (op == Op::lt) return truth ? a.lt_set(b) : a.ge_set(b);
    if (op == Op::le) return truth ? a.le_set(b) : a.gt_set(b);
    return (op == Op::eq) == truth ? a.eq_set(b) : a.ne_set(b);
  }
  return unknown(condition).eq_set(value(integer(truth ? 1 : 0)));
}

void Points::assume(const Expr& condition) {
  const isl::set satisfying = where(condition, true);
  set_ = set_.intersect(satisfying);
  const int64_t cases = set_.n_basic_set();
  if (cases < 2) return;
  // Or the cases would multiply, impossible ones included. isl compares each pair, and counts little of that.
  constexpr int64_t steps_per_pair = 64;
  solver_.spend(cases * (cases - 1) / 2 * steps_per_pair);
  set_ = set_.coalesce();
}

bool Points::always_equal(const Expr& a, const Expr& b) {
  solver_.spend();
  if (a.same_as(b)) return true;
  if (a->type != b->type) return false;
  return is_float(a->type) ? same_application(a, b) : always(make(Op::eq, {a, b}));
}

// Whether both apply one function to equal arguments, however those are written.
bool Points::same_application(const Expr& a, const Expr& b) {
  if (a->op != b->op || a->type != b->type || a->payload != b->payload || a->symbol != b->symbol) return false;
  if (a->op == Op::call || a->operands.size() != b->operands.size()) return false;
  for (size_t i = is_effect(a->op) ? 1 : 0; i < a->operands.size(); ++i) {
    if (!always_equal(a->operands[i], b->operands[i])) return false;
  }
  return true;
}

// The linear part of what symbolic splits and fuses rest on: for a >= 0 and b > 0, a / b lies in 0..a, a % b is
// below b, and a / b * b + a % b == a.
void Points::assume_what_is_known_of(const Expr& unknown) {
  if (unknown->type != DType::i64) return;
  if (is_arithmetic(unknown) && unknown->op == Op::mul) assume_what_is_known_of_product(unknown);
  if (unknown->op != Op::div && unknown->op != Op::mod) return;

  const Expr& dividend = unknown->operands[0];
  const Expr& divisor = unknown->operands[1];
  if (unknown->op == Op::div) {
    if (!always(le_node(integer(0), dividend)) || !always(le_node(integer(0), divisor))) return;
    assume(le_node(integer(0), unknown));
    assume(le_node(unknown, dividend));
  } else if (always(lt_node(integer(0), divisor))) {
    assume(le_node(integer(0), unknown));
    assume(lt_node(unknown, divisor));
    const Sum whole = Sum::of(make(Op::div, {dividend, divisor})) * Sum::of(divisor) + Sum::of(unknown);
    if (!whole.overflowed) assume(make(Op::eq, {whole.expr(), dividend}));
  }
}

// A product of natural numbers is 0, or is at least each of its factors.
void Points::assume_what_is_known_of_product(const Expr& product) {
  const std::vector<Expr> factors = factors_of(product);
  const auto is_natural = [&](const Expr& factor) { return always(le_node(integer(0), factor)); };
  if (factors.size() < 2 || !std::ranges::all_of(factors, is_natural)) return;

  std::vector<Expr> positive;
  for (const Expr& factor : factors) {
    positive.insert(positive.end(), {lt_node(integer(0), factor), le_node(factor, product)});
  }
  assume(make(Op::logical_or, {make(Op::eq, {product, integer(0)}), conjunction(positive)}));

  // If a factor is below some end, then the product is at most (end - 1) times the other factors.
  const auto assume_below = [&](const Expr& factor, const Expr& end) {
    std::vector<Expr> others = factors;
    const auto found = std::ranges::find_if(others, [&](const Expr& other) { return other.same_as(factor); });
    if (found == others.end()) return;
    others.erase(found);
    const Sum most = (Sum::of(end) + -1) * detail::product(others);
    if (!most.overflowed) assume(le_node(product, most.expr()));
  };
  for (const auto& loop : loops_) assume_below(loop.variable, loop.extent);
  for (const Expr& factor : factors) {  // The row of a folded buffer: y % 3 * n <= 2 * n.
    const bool is_remainder = factor->op == Op::mod && factor->operands[1].as_int().value_or(0) > 0;
    if (is_remainder) assume_below(factor, factor->operands[1]);
  }
}

}  // namespace taut::detail
