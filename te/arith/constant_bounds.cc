// The constant bounds of an expression. Index arithmetic goes to the prover as one sum, so that its terms can cancel.
// Each atom of the sum is bounded by interval arithmetic on its operands:
//
//   with 0 <= i < 10,    (i + 3) - i + i / 4    is the sum    i / 4 + 3,    which lies in 3 to 5
//
// Where nothing is known, the bounds are those of the type.
#include "runtime/limits.h"
#include "te/arith/facts.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

// Below this an atom has the bounds of its type, which keeps the stack small.
constexpr int deepest_atom = 48;

}  // namespace

ConstantInterval Facts::constant_bounds(const Expr& e) const {
  if (e->type != DType::i64 || e->op == Op::constant) return atom_bounds(e);
  if (const auto known = memo_.bounds.find(e); known != memo_.bounds.end()) return known->second;
  const ConstantInterval at_worst = is_arithmetic(e) ? bounds_of_type(DType::i64) : atom_bounds(e);
  memo_.bounds[e] = at_worst;  // A relation may lead back to it.
  return memo_.bounds[e] = intersection(constant_bounds(Sum::of(e)), bounds_of_type(DType::i64));
}

ConstantInterval Facts::atom_bounds(const Expr& atom) const {
  if (is_float(atom->type)) return {};
  if (atom->op == Op::constant) return {integer_value(atom), integer_value(atom)};
  if (const auto known = memo_.atom_bounds.find(atom); known != memo_.atom_bounds.end()) return known->second;
  ConstantInterval result = is_size(atom) ? ConstantInterval{0, atom->as<Variable>().most} : bounds_of_type(atom->type);
  if (const ConstantInterval* given = known_.limits.find(atom)) result = intersection(result, *given);
  memo_.atom_bounds[atom] = result;  // A relation may lead back to this atom.
  if (depth_ >= deepest_atom) return result;
  ++depth_;
  const ConstantInterval exact = unwrapped_bounds(atom);
  --depth_;
  // A result that may leave its type wraps, and can then be anything. Index arithmetic is known not to.
  if (is_arithmetic(atom) || exact.within(bounds_of_type(atom->type))) result = intersection(result, exact);
  return memo_.atom_bounds[atom] = result;
}

// Of the mathematical result of the operation, before it is wrapped to its type.
ConstantInterval Facts::unwrapped_bounds(const Expr& e) const {
  const auto of = [&](size_t k) { return constant_bounds(e->operands[k]); };
  const auto of_both = [&](auto operation) {
    const ConstantInterval a = of(0);  // In a fixed order, since answers are remembered on the way.
    return operation(a, of(1));
  };
  switch (e->op) {
    case Op::constant: return atom_bounds(e);
    case Op::variable: {
      const Interval* range = range_of(e);
      return range ? ConstantInterval{constant_bounds(range->min).min, constant_bounds(range->max).max}
                   : ConstantInterval{};
    }
    case Op::read: return range_of_read(e).limits;
    case Op::select: return select_bounds(e);
    case Op::cast: return of(0);
    case Op::neg: return negation_bounds(of(0));
    case Op::abs: return magnitude_bounds(of(0));
    case Op::add: return of_both(sum_bounds);
    case Op::sub: return of_both(difference_bounds);
    case Op::mul: return of_both(product_bounds);
    case Op::div: return of_both(quotient_bounds);
    case Op::mod: return of_both(remainder_bounds);
    case Op::bit_and: return of_both(and_bounds);
    case Op::bit_or:
    case Op::bit_xor: return of_both(or_bounds);
    case Op::popcount: return {0, bits_of(e->type)};
    case Op::shift_left: return of_both(left_shift_bounds);
    case Op::shift_right: return of_both(right_shift_bounds);
    case Op::min: return of_both(minimum_bounds);
    case Op::max:
      return of_both(maximum_bounds);
      // clang-format off
    case Op::reduce: case Op::load: case Op::call: case Op::check: case Op::bitcast:
    case Op::eq: case Op::ne: case Op::lt: case Op::le: case Op::logical_and: case Op::logical_or: case Op::logical_not:
    case Op::fma: case Op::exp: case Op::log: case Op::tanh: case Op::erf: case Op::sigmoid: case Op::sqrt:
    case Op::sin: case Op::cos: case Op::pow: case Op::floor: case Op::ceil: case Op::round:
      break;  // Only their type bounds these.
      // clang-format on
  }
  return {};
}

// What is known of its tensor, and of the 0 that a read gives where its guard is false.
KnownRange Facts::range_of_read(const Expr& read) const {
  const KnownRange& known = read->as<Definition>().known[read->payload];
  return is_all_assumed(guard_of(read)) ? known : KnownRange{hull({known.limits.min, known.limits.max, 0})};
}

// Each side is bounded under its own condition, so select(i < 0, -i, i) is not negative.
ConstantInterval Facts::select_bounds(const Expr& e) const {
  const auto side = [&](const Expr& condition, const Expr& value) {
    if (value->op == Op::constant || !may_look_into_cases()) return constant_bounds(value);
    return in_case(condition).constant_bounds(value);
  };
  const ConstantInterval a = side(e->operands[0], e->operands[1]);
  const ConstantInterval b = side(!e->operands[0], e->operands[2]);
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

}  // namespace taut::detail
