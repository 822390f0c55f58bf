// A C++ number has no type of Taut's until it meets an operand that has one, so that `x + 1` has the type of x. The
// same goes for all that is made of numbers alone, which is marked `untyped` and is rebuilt once its type is known:
//
//   select(c, 1, 0) * x, with an f16 x,    becomes    select(c, f16(1), f16(0)) * x
#include "te/expr/typing.h"

#include <cmath>

#include "runtime/float_settings.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/arith/constant_interval.h"
#include "te/expr/print.h"
#include "te/expr/walk.h"

namespace taut::detail {
namespace {

// Refuses a number that would change its value, other than by rounding.
Expr number_as(const Expr& number, DType type, Location where) {
  if (is_float(number->type)) {
    if (is_float(type)) return floating(float_value(number), type);
    refuse(where, {.cause = fmt::format("the floating number {} stands beside {} {}", number,
                                        is_integer(type) ? "an integer of type" : "a", type),
                   .hint = "cast the other operand to a float type, or write an integer"});
  }
  const DefaultFloatSettings default_floats;
  const Wide value = integer_value(number);
  Expr result = is_float(type) ? floating(static_cast<double>(value), type) : integer(number->payload, type);
  if (is_float(type) ? std::isinf(float_value(result)) : integer_value(result) != value) {
    refuse(where, {.cause = fmt::format("the number {} does not fit in {}", number, type),
                   .hint = "cast the other operand to a wider type"});
  }
  return result;
}

Expr typed_as(const Expr& untyped, DType type, Location where) {
  const auto rule = [&](const Expr& original, const Expr& rebuilt) {
    if (original->op == Op::constant) return number_as(original, type, where);
    if (type == DType::boolean && original->op != Op::select) {
      refuse(where, {.cause = "a number stands beside a boolean", .hint = "cast the boolean"});
    }
    return make(rebuilt->op, rebuilt->operands);
  };
  return Rewriter{.rule = rule, .skip = [](const Expr& e) { return !e->untyped; }}(untyped);
}

// The type of two C++ numbers that have met nothing else.
DType common_type(DType a, DType b) {
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_float(a)) return std::max({a, b}, [](DType x, DType y) { return byte_size(x) < byte_size(y); });
  if (widens(b, a)) return a;
  if (widens(a, b)) return b;
  return a == DType::u64 || b == DType::u64 ? DType::u64 : DType::i64;
}

}  // namespace

bool widens(DType from, DType to) {
  return from == to || (is_integer(from) && is_integer(to) && bounds_of_type(from).within(bounds_of_type(to)));
}

void check_operand(const Expr& e, Location where) {
  if (!e.defined()) refuse(where, {.cause = "an expression is null", .hint = "assign to the Expr or Axis first"});
  if (e->depth >= max_expression_depth) {
    refuse(where, {.cause = fmt::format("an expression is deeper than the limit of {}", max_expression_depth),
                   .hint = "use a reduction, or several stages"});
  }
}

Expr settled(const Expr& e, Location where) {
  check_operand(e, where);
  return e->untyped ? typed_as(e, e->type, where) : e;
}

Expr coerced(const Expr& e, DType type, Location where) {
  check_operand(e, where);
  if (e->untyped) return typed_as(e, type, where);
  if (!widens(e->type, type)) {
    refuse(where, {.cause = fmt::format("{} and {} do not mix", type, e->type),
                   .hint = fmt::format("convert one of them, as in cast(DType::{}, e)", type)});
  }
  return convert(type, e);
}

Expr as_index(const Expr& e, std::string_view role, Location where) {
  check_operand(e, where);
  if (!is_integer(e->type)) {
    refuse(where, {.cause = fmt::format("{} must be an integer, but is of type {}", role, e->type),
                   .hint = "convert it with cast(DType::i64, e)"});
  }
  return e->untyped ? typed_as(e, DType::i64, where) : convert(DType::i64, e);
}

Expr as_condition(const Expr& e, std::string_view role, Location where) {
  check_operand(e, where);
  if (e->type != DType::boolean) {
    refuse(where, {.cause = fmt::format("{} must be a boolean, but is of type {}", role, e->type),
                   .hint = "compare it, as in e != 0"});
  }
  return e;
}

std::pair<Expr, Expr> unified(const Expr& a, const Expr& b, Location where) {
  check_operand(a, where);
  check_operand(b, where);
  if (a->untyped && b->untyped) return {a, b};
  const bool a_gives_way = a->untyped || (!b->untyped && widens(a->type, b->type));
  const DType type = a_gives_way ? b->type : a->type;
  return {coerced(a, type, where), coerced(b, type, where)};
}

Expr make_typed(Op op, std::vector<Expr> operands, Location where) {
  if (!operands.back()->untyped) return make(op, std::move(operands));
  const DType type = common_type(operands[op == Op::select ? 1 : 0]->type, operands.back()->type);
  // These would mean something else in another type, so their operands get one now: 7 / 2 is 3, even beside a float.
  const bool is_of_integers =
      op_traits(op).kind == OpClass::bitwise || ((op == Op::div || op == Op::mod) && is_integer(type));
  if (is_comparison(op) || is_of_integers) {
    const Expr result = make(op, {typed_as(operands[0], type, where), typed_as(operands[1], type, where)});
    if (is_comparison(op) || result->op != Op::constant) return result;
    return make({.op = Op::constant, .type = type, .payload = result->payload, .untyped = true});
  }
  return make({.op = op, .type = type, .operands = std::move(operands), .untyped = true});
}

}  // namespace taut::detail
