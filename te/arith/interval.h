// Relaxing: from an expression to bounds of it that no longer depend on some loops.
#pragma once

#include <vector>

#include "te/arith/facts.h"

namespace taut::detail {

// A constant bound beyond this may come from nothing but the limit on sizes, so a symbolic one is preferred.
inline constexpr int64_t largest_constant_tile = int64_t{1} << 24;

enum class Side : uint8_t { low, high };

// Whether guards narrow a bound. Without them it is looser, but often simpler.
enum class Narrowing : uint8_t { none, by_guards };

// A bound of `e` over all values of `variables` and of any data, wherever `facts` hold. Null if there is none.
Expr relax(const Expr& e, Side side, const std::vector<Expr>& variables, const Facts& facts,
           Narrowing narrowing = Narrowing::by_guards);

// The min or max of one or more expressions.
Expr extremum(Op op, const std::vector<Expr>& choices, const Facts& facts);

// The range of `variable` in which a condition holds, if it is linear in the variable. A null end is open.
std::optional<Interval> solve_for(const Expr& variable, const Expr& condition);

// Whether its terms can be moved across a comparison. One that has wrapped, or was a float, may be anywhere in i64.
bool is_tame(const Sum& sum);

// Whether each term is a variable times a constant.
bool is_affine(const Sum& sum);

}  // namespace taut::detail
