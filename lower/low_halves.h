// Arithmetic on i64, done in i32.
#pragma once

#include <optional>
#include <vector>

#include "te/arith/facts.h"

namespace taut::detail {

class LowHalves {
 public:
  // It narrows the arithmetic that uses one of `variables`, or else all.
  explicit LowHalves(const Facts& facts, std::optional<std::vector<Expr>> variables = {})
      : facts_(facts), variables_(std::move(variables)) {}

  // Whether an i64 is known to equal its low half.
  bool fits(const Expr& e) const;
  // The low 32 bits of an i64, as an i32.
  Expr operator()(const Expr& e);

 private:
  bool works_on_low_halves(const Expr& e) const;

  const Facts& facts_;
  std::optional<std::vector<Expr>> variables_;
  ExprMap halves_;
};

}  // namespace taut::detail
