// An expression together with the C++ that builds it, so that a failure can be printed as a test.
#pragma once

#include <taut/taut.h>

#include <optional>
#include <string>
#include <vector>

#include "te/expr/print.h"

namespace taut::fuzz {

struct Code {
  Code() = default;
  Code(int number) : expr(number), text(std::to_string(number)) {}
  Code(Expr expr, std::string text) : expr(std::move(expr)), text(std::move(text)) {}

  Expr expr;
  std::string text;
};

inline std::vector<Expr> exprs_of(const std::vector<Code>& codes) {
  std::vector<Expr> exprs(codes.size());
  std::ranges::transform(codes, exprs.begin(), &Code::expr);
  return exprs;
}

// "a, b, c"
inline std::string listed(const std::vector<Code>& codes) {
  std::string text;
  for (const Code& code : codes) text += (text.empty() ? "" : ", ") + code.text;
  return text;
}

// ", {.where = condition}" as the last argument of a reduction, or nothing.
inline std::string where_option(const std::optional<Code>& where) {
  return where ? ", {.where = " + where->text + "}" : "";
}

inline std::string spelled(DType type) {
  return type == DType::boolean ? "DType::boolean" : fmt::format("DType::{}", type);
}

#define TAUT_FUZZ_INFIX(symbol)                                                   \
  inline Code operator symbol(const Code& a, const Code& b) {                     \
    return {a.expr symbol b.expr, "(" + a.text + " " #symbol " " + b.text + ")"}; \
  }
TAUT_FUZZ_INFIX(+)
TAUT_FUZZ_INFIX(-)
TAUT_FUZZ_INFIX(*)
TAUT_FUZZ_INFIX(/)
TAUT_FUZZ_INFIX(%)
TAUT_FUZZ_INFIX(&)
TAUT_FUZZ_INFIX(|)
TAUT_FUZZ_INFIX(^)
TAUT_FUZZ_INFIX(<<)
TAUT_FUZZ_INFIX(>>)
TAUT_FUZZ_INFIX(<)
TAUT_FUZZ_INFIX(<=)
TAUT_FUZZ_INFIX(==)
TAUT_FUZZ_INFIX(!=)
TAUT_FUZZ_INFIX(&&)
TAUT_FUZZ_INFIX(||)
#undef TAUT_FUZZ_INFIX

#define TAUT_FUZZ_FUNCTION(name)                                                                     \
  template <class... Rest>                                                                           \
  Code name(const Code& first, const Rest&... rest) {                                                \
    return {taut::name(first.expr, Code(rest).expr...), #name "(" + listed({first, rest...}) + ")"}; \
  }
TAUT_FUZZ_FUNCTION(abs)
TAUT_FUZZ_FUNCTION(ceil)
TAUT_FUZZ_FUNCTION(clamp)
TAUT_FUZZ_FUNCTION(cos)
TAUT_FUZZ_FUNCTION(erf)
TAUT_FUZZ_FUNCTION(exp)
TAUT_FUZZ_FUNCTION(floor)
TAUT_FUZZ_FUNCTION(log)
TAUT_FUZZ_FUNCTION(max)
TAUT_FUZZ_FUNCTION(min)
TAUT_FUZZ_FUNCTION(popcount)
TAUT_FUZZ_FUNCTION(pow)
TAUT_FUZZ_FUNCTION(relaxed_mul)
TAUT_FUZZ_FUNCTION(round)
TAUT_FUZZ_FUNCTION(saturating_add)
TAUT_FUZZ_FUNCTION(saturating_sub)
TAUT_FUZZ_FUNCTION(select)
TAUT_FUZZ_FUNCTION(sigmoid)
TAUT_FUZZ_FUNCTION(sin)
TAUT_FUZZ_FUNCTION(sqrt)
TAUT_FUZZ_FUNCTION(tanh)
TAUT_FUZZ_FUNCTION(widening_add)
TAUT_FUZZ_FUNCTION(widening_mul)
TAUT_FUZZ_FUNCTION(widening_sub)
#undef TAUT_FUZZ_FUNCTION

inline Code operator!(const Code& a) { return {!a.expr, "!" + a.text}; }
inline Code operator-(const Code& a) { return {-a.expr, "(-" + a.text + ")"}; }

inline Code operator~(const Code& a) { return {~a.expr, "~" + a.text}; }

inline Code real(double number) { return {number, fmt::format("{:#}", number)}; }

inline Code require(const Code& condition, const Code& value) {
  return {taut::require(condition.expr, value.expr, "it fails"),
          fmt::format("require({}, {}, \"it fails\")", condition.text, value.text)};
}

// The absolute value of an i64, by the C library.
inline Code call_labs(const Code& value) {
  return {call_extern(DType::i64, "labs", {value.expr}),
          fmt::format("call_extern(DType::i64, \"labs\", {{{}}})", value.text)};
}

inline Code cast(DType type, const Code& value) {
  if (value.expr.dtype() == type && !value.expr->untyped) return value;
  return {taut::cast(type, value.expr), fmt::format("cast({}, {})", spelled(type), value.text)};
}
inline Code cast(DType type, int number) { return cast(type, Code(number)); }

inline Code saturating_cast(DType type, const Code& value) {
  return {taut::saturating_cast(type, value.expr), fmt::format("saturating_cast({}, {})", spelled(type), value.text)};
}

inline Code bitcast(DType type, const Code& value) {
  return {taut::bitcast(type, value.expr), fmt::format("bitcast({}, {})", spelled(type), value.text)};
}

}  // namespace taut::fuzz
