// Floor division and modulo in normal form. Splits and fuses of loops, and reshapes of tensors, leave many of both, and
// most of them undo one another. Each that stays in an address costs a division, and keeps a vector from being dense.
#pragma once

#include <optional>

#include "te/arith/facts.h"
#include "te/arith/sum.h"

namespace taut::detail {

struct Division {
  Sum quotient, remainder;
};

// a / d and a % d, with as little as possible left under the division.
Division divide(const Sum& a, const Sum& d, const Facts& facts);

// Puts quotients and remainders back together: d * (a / d) + a % d is a.
Sum recombine(Sum sum, const Facts& facts);

// a / d and a % d just as they are.
Division plain_division(const Sum& a, const Sum& d);

// The divisor of an atom that is a division or a modulo, as `op` says, by a positive constant. Otherwise 0.
int64_t constant_divisor(const Expr& atom, Op op);

// term / divisor, if the term has all the factors of the divisor: 6 * n * i over 2 * n is 3 * i.
std::optional<Sum> cofactor(const Term& term, const Term& divisor);

}  // namespace taut::detail
