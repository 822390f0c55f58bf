// The operations that expressions are made of, and the one table that says what each of them is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace taut::detail {

enum class Op : uint8_t {
  constant,  // payload: the integer, or the bits of a double that is exact in the node's type
  variable,  // symbol: Variable

  // Effects. Operand 0 is a guard: where it is false nothing happens, and the node gives 0 (a check, true).
  read,    // guard, indices...             symbol: Definition; payload: which of its results
  load,    // guard, offset                 symbol: Buffer
  call,    // guard, arguments...           symbol: the C function's name, new for each call written
  check,   // guard, condition, details...  symbol: Check. Stops the kernel, or gives true.
  reduce,  // guard   symbol: ReduceSymbol; payload: which of its results. No defined tensor has one.

  // clang-format off
  add, sub, mul, neg,  // On i64 these are known not to overflow, unless the payload is `may_wrap`.
  div, mod, min, max, abs, cast,
  bit_and, bit_or, bit_xor, popcount, bitcast,
  shift_left, shift_right,  // The count has the value's type. One outside 0 to bits - 1 shifts every bit out.
  fma,  // a * b + c, which the target may round once
  eq, ne, lt, le, logical_and, logical_or, logical_not, select,
  exp, log, tanh, erf, sigmoid, sqrt, sin, cos, pow, floor, ceil, round,
  // clang-format on
};

enum class OpClass : uint8_t {
  leaf,              // It has no operands.
  effect,            // It reads memory, calls a function or can fail.
  polynomial,        // +, - and *, which a Sum looks into.
  arithmetic,        // Any other function of numbers that gives the same in a wider type, unless it overflows.
  bitwise,           // Of integers as strings of bits, so that the width of their type matters.
  conversion,        // From one type to another.
  reinterpretation,  // The same bits as another type, of which one is a float.
  comparison,        // From two values of one type to a boolean.
  logic,             // Of booleans, and `select`.
  float_function,    // Of floats alone.
};

// How tightly its text holds together. What is printed as a function call is `primary`. Few readers know how C++ groups
// the `bits` operators, so they get brackets wherever they meet another.
enum class Precedence : uint8_t { disjunction, conjunction, relation, bits, additive, multiplicative, prefix, primary };

inline constexpr int any_arity = -1;

struct OpTraits {
  std::string_view name;  // As it is printed.
  OpClass kind;
  Precedence precedence;
  int arity;  // How many operands it has.
};

constexpr OpTraits op_traits(Op op) {
  using enum OpClass;
  using enum Precedence;
  switch (op) {
    case Op::constant: return {"constant", leaf, primary, 0};
    case Op::variable: return {"variable", leaf, primary, 0};
    case Op::read: return {"read", effect, primary, any_arity};
    case Op::load: return {"load", effect, primary, 2};
    case Op::call: return {"call", effect, primary, any_arity};
    case Op::check: return {"check", effect, primary, any_arity};
    case Op::reduce: return {"reduce", effect, primary, 1};
    case Op::add: return {"+", polynomial, additive, 2};
    case Op::sub: return {"-", polynomial, additive, 2};
    case Op::mul: return {"*", polynomial, multiplicative, 2};
    case Op::neg: return {"-", polynomial, prefix, 1};
    case Op::div: return {"/", arithmetic, multiplicative, 2};
    case Op::mod: return {"%", arithmetic, multiplicative, 2};
    case Op::min: return {"min", arithmetic, primary, 2};
    case Op::max: return {"max", arithmetic, primary, 2};
    case Op::abs: return {"abs", arithmetic, primary, 1};
    case Op::cast: return {"cast", conversion, primary, 1};
    case Op::bit_and: return {"&", bitwise, bits, 2};
    case Op::bit_or: return {"|", bitwise, bits, 2};
    case Op::bit_xor: return {"^", bitwise, bits, 2};
    case Op::popcount: return {"popcount", bitwise, primary, 1};
    case Op::bitcast: return {"bitcast", reinterpretation, primary, 1};
    case Op::shift_left: return {"<<", bitwise, bits, 2};
    case Op::shift_right: return {">>", bitwise, bits, 2};
    case Op::fma: return {"fma", float_function, primary, 3};
    case Op::eq: return {"==", comparison, relation, 2};
    case Op::ne: return {"!=", comparison, relation, 2};
    case Op::lt: return {"<", comparison, relation, 2};
    case Op::le: return {"<=", comparison, relation, 2};
    case Op::logical_and: return {"&&", logic, conjunction, 2};
    case Op::logical_or: return {"||", logic, disjunction, 2};
    case Op::logical_not: return {"!", logic, prefix, 1};
    case Op::select: return {"select", logic, primary, 3};
    case Op::exp: return {"exp", float_function, primary, 1};
    case Op::log: return {"log", float_function, primary, 1};
    case Op::tanh: return {"tanh", float_function, primary, 1};
    case Op::erf: return {"erf", float_function, primary, 1};
    case Op::sigmoid: return {"sigmoid", float_function, primary, 1};
    case Op::sqrt: return {"sqrt", float_function, primary, 1};
    case Op::sin: return {"sin", float_function, primary, 1};
    case Op::cos: return {"cos", float_function, primary, 1};
    case Op::pow: return {"pow", float_function, primary, 2};
    case Op::floor: return {"floor", float_function, primary, 1};
    case Op::ceil: return {"ceil", float_function, primary, 1};
    case Op::round: return {"round", float_function, primary, 1};
  }
  return {};
}

constexpr std::string_view op_name(Op op) { return op_traits(op).name; }
constexpr bool is_effect(Op op) { return op_traits(op).kind == OpClass::effect; }
constexpr bool is_polynomial(Op op) { return op_traits(op).kind == OpClass::polynomial; }
constexpr bool is_comparison(Op op) { return op_traits(op).kind == OpClass::comparison; }

// `select`, && and || are lazy: this is the value that the first operand must have for operand `k` to be needed. There
// is none for an operand that is always needed.
constexpr std::optional<bool> needed_if(Op op, size_t k) {
  if (k == 0) return std::nullopt;
  if (op == Op::select) return k == 1;
  if (op == Op::logical_and) return true;
  if (op == Op::logical_or) return false;
  return std::nullopt;
}

}  // namespace taut::detail
