// Floor division and modulo in normal form.
#pragma once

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

}  // namespace taut::detail
