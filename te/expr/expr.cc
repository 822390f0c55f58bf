// The public operations on Expr, which check their operands' types.
#include <taut/expr.h>

#include <cmath>

#include "runtime/float_settings.h"
#include "runtime/refuse.h"
#include "te/arith/constant_interval.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"

namespace taut {

using namespace detail;

namespace {

Expr binary(Op op, const Expr& a, const Expr& b, Location where) {
  const auto [left, right] = unified(a, b, where);
  return make_typed(op, {left, right}, where);
}

const Expr& number(const Operand& a) {
  check_operand(a.expr, a.where);
  if (a.expr->type == DType::boolean) {
    refuse(a.where, {.cause = "a boolean takes no part in arithmetic", .hint = "use cast, or select(c, 1, 0)"});
  }
  return a.expr;
}

Expr arithmetic(Op op, const Operand& a, const Operand& b) { return binary(op, number(a), number(b), a.where); }

Expr logic(Op op, const Operand& a, const Operand& b) {
  const std::string_view role = op == Op::logical_and ? "an operand of &&" : "an operand of ||";
  return make(op, {as_condition(a.expr, role, a.where), as_condition(b.expr, role, a.where)});
}

Expr real(const Expr& x, Op op, Location where) {
  check_operand(x, where);
  if (!is_float(x->type)) {
    refuse(where, {.cause = fmt::format("{} takes a float, but got {}", op_name(op), x->type),
                   .hint = "convert it with cast(DType::f32, e)"});
  }
  return x;
}

Expr function(Op op, const Operand& x) { return make_typed(op, {real(x.expr, op, x.where)}, x.where); }

// The number of {} in a message, which may hold no other single brace.
size_t count_fields(std::string_view message, Location where) {
  size_t fields = 0;
  for (size_t at = message.find_first_of("{}"); at != std::string_view::npos;
       at = message.find_first_of("{}", at + 2)) {
    const std::string_view pair = message.substr(at, 2);
    if (pair == "{}") {
      ++fields;
    } else if (pair != "{{" && pair != "}}") {
      refuse(where, {.cause = "the message of require has a lone brace", .hint = "write {{ or }} for a brace"});
    }
  }
  return fields;
}

}  // namespace

Expr::Expr(DType type, int64_t bits)
    : Expr(make({.op = Op::constant, .type = type, .payload = bits, .untyped = type != DType::boolean})) {}

DType Expr::dtype() const { return (*this)->type; }

std::optional<int64_t> Expr::as_int() const {
  if (!is_integer(dtype())) return std::nullopt;
  // Arithmetic on C++ numbers is folded only once it has a type.
  const bool is_unfolded = (*this)->untyped && (*this)->op != Op::constant;
  const Expr value = is_unfolded ? settled(*this, Location::current()) : *this;
  if (value->op != Op::constant || integer_value(value) != value->payload) return std::nullopt;
  return value->payload;
}

const std::string& Axis::name() const { return variable_->symbol->name; }

Expr size_var(const Name& name) { return new_size(name.text.empty() ? "n" : name.text, max_size_var); }

Expr operator+(const Operand& a, const Operand& b) { return arithmetic(Op::add, a, b); }
Expr operator-(const Operand& a, const Operand& b) { return arithmetic(Op::sub, a, b); }
Expr operator*(const Operand& a, const Operand& b) { return arithmetic(Op::mul, a, b); }
Expr operator/(const Operand& a, const Operand& b) { return arithmetic(Op::div, a, b); }
Expr operator%(const Operand& a, const Operand& b) { return arithmetic(Op::mod, a, b); }
Expr operator-(const Operand& a) { return make_typed(Op::neg, {number(a)}, a.where); }
Expr abs(const Operand& a) { return make_typed(Op::abs, {number(a)}, a.where); }

Expr operator==(const Operand& a, const Operand& b) { return binary(Op::eq, a.expr, b.expr, a.where); }
Expr operator!=(const Operand& a, const Operand& b) { return binary(Op::ne, a.expr, b.expr, a.where); }
Expr operator<(const Operand& a, const Operand& b) { return binary(Op::lt, a.expr, b.expr, a.where); }
Expr operator<=(const Operand& a, const Operand& b) { return binary(Op::le, a.expr, b.expr, a.where); }
Expr operator>(const Operand& a, const Operand& b) { return binary(Op::lt, b.expr, a.expr, a.where); }
Expr operator>=(const Operand& a, const Operand& b) { return binary(Op::le, b.expr, a.expr, a.where); }

Expr operator&&(const Operand& a, const Operand& b) { return logic(Op::logical_and, a, b); }
Expr operator||(const Operand& a, const Operand& b) { return logic(Op::logical_or, a, b); }
Expr operator!(const Operand& a) { return make(Op::logical_not, {as_condition(a.expr, "the operand of !", a.where)}); }

Expr select(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  const Location where = condition.where;
  const auto [a, b] = unified(if_true.expr, if_false.expr, where);
  return make_typed(Op::select, {as_condition(condition.expr, "the condition of select", where), a, b}, where);
}

Expr min(const Operand& a, const Operand& b) { return min(a.expr, b.expr, a.where); }
Expr min(const Expr& a, const Expr& b, Location where) { return binary(Op::min, a, b, where); }
Expr min(const Axis& a, const Axis& b, Location where) { return binary(Op::min, a, b, where); }
Expr max(const Operand& a, const Operand& b) { return max(a.expr, b.expr, a.where); }
Expr max(const Expr& a, const Expr& b, Location where) { return binary(Op::max, a, b, where); }
Expr max(const Axis& a, const Axis& b, Location where) { return binary(Op::max, a, b, where); }

Expr clamp(const Operand& value, const Operand& low, const Operand& high) {
  return clamp(value.expr, low.expr, high.expr, value.where);
}
Expr clamp(const Expr& value, const Expr& low, const Expr& high, Location where) {
  return min(max(value, low, where), high, where);
}
Expr clamp(const Axis& value, const Axis& low, const Axis& high, Location where) {
  return clamp(Expr(value), Expr(low), Expr(high), where);
}

Expr cast(DType type, const Operand& value) {
  const Expr e = settled(value.expr, value.where);
  if (e->op != Op::constant || !is_float(type)) return convert(type, e);
  if (is_float(e->type)) return floating(float_value(e), type);
  const DefaultFloatSettings default_floats;
  // An integer that a double cannot hold would be rounded twice here, so the kernel converts it.
  const auto as_double = static_cast<double>(integer_value(e));
  return static_cast<Wide>(as_double) == integer_value(e) ? floating(as_double, type) : convert(type, e);
}

Expr exp(const Operand& x) { return function(Op::exp, x); }
Expr log(const Operand& x) { return function(Op::log, x); }
Expr tanh(const Operand& x) { return function(Op::tanh, x); }
Expr erf(const Operand& x) { return function(Op::erf, x); }
Expr sigmoid(const Operand& x) { return function(Op::sigmoid, x); }
Expr sqrt(const Operand& x) { return function(Op::sqrt, x); }
Expr sin(const Operand& x) { return function(Op::sin, x); }
Expr cos(const Operand& x) { return function(Op::cos, x); }
Expr floor(const Operand& x) { return function(Op::floor, x); }
Expr ceil(const Operand& x) { return function(Op::ceil, x); }
Expr round(const Operand& x) { return function(Op::round, x); }

Expr pow(const Operand& base, const Operand& exponent) {
  const Expr power = real(arithmetic(Op::pow, base, exponent), Op::pow, base.where);
  if (power->untyped || power->operands[1]->op != Op::constant) return power;
  // A small whole exponent means multiplies. An exponent that only inlining makes constant does not come here.
  const double n = float_value(power->operands[1]);
  const Expr x = convert(is_half(power->type) ? DType::f32 : power->type, power->operands[0]);
  const Expr factor = n < 0 ? 1 / x : x, square = factor * factor;
  if (n == 1 || n == -1) return convert(power->type, factor);
  if (n == 2 || n == -2) return convert(power->type, square);
  if (n == 3) return convert(power->type, square * factor);
  if (n == 4) return convert(power->type, square * square);
  return power;
}

Expr relaxed_mul(const Operand& a, const Operand& b) {
  const auto [x, y] = unified(number(a), number(b), a.where);
  if (!is_half(x->type)) {
    refuse(a.where, {.cause = fmt::format("relaxed_mul takes bf16 or f16, but got {}", x->type),
                     .hint = "convert it with cast(DType::bf16, e)"});
  }
  return make({Op::cast, DType::f32, {x}, may_relax}) * make({Op::cast, DType::f32, {y}, may_relax});
}

Expr lowest(DType type) {
  return is_float(type) ? floating(-INFINITY, type) : integer(static_cast<int64_t>(bounds_of_type(type).min), type);
}

Expr highest(DType type) {
  return is_float(type) ? floating(INFINITY, type) : integer(static_cast<int64_t>(bounds_of_type(type).max), type);
}

Expr require(const Operand& condition, const Operand& value, std::string_view message,
             const std::vector<Expr>& details) {
  const Location where = condition.where;
  if (const size_t fields = count_fields(message, where); fields != details.size()) {
    refuse(where, {.cause = fmt::format("the message of require has {} fields for {} details", fields, details.size()),
                   .hint = "write one {} for each detail"});
  }
  std::vector<Expr> numbers;
  for (const Expr& detail : details) {
    check_operand(detail, where);
    numbers.push_back(detail->type == DType::u64 ? settled(detail, where) : as_index(detail, "a detail", where));
  }
  const Expr holds = as_condition(condition.expr, "the condition of require", where);
  // The value is lazy, so it reads nothing until the check has passed.
  return select(Operand(check(holds, {where, {std::string(message)}}, numbers), where), value, 0);
}

Expr call_extern(DType result, std::string_view function, const std::vector<Expr>& arguments, Location where) {
  std::vector<Expr> operands{boolean(true)};
  for (const Expr& argument : arguments) operands.push_back(settled(argument, where));

  if (is_half(result) || std::ranges::any_of(operands, is_half, &Expr::dtype)) {
    refuse(where, {.cause = fmt::format("call_extern(\"{}\"): C has no type for f16 or bf16", function),
                   .hint = "cast to and from f32"});
  }
  // A symbol of its own keeps each call that is written from being interned with another.
  return make({Op::call, result, std::move(operands), 0, std::make_shared<Symbol>(std::string(function))});
}

}  // namespace taut
