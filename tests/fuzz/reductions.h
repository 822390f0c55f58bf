// Random reductions, each of which has one right value under every legal schedule.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/fuzz/code.h"
#include "tests/fuzz/recipe.h"

namespace taut::fuzz {

// The results of a stage, and the C++ of the Tuple or the one Expr that they are.
struct Results {
  Results(const Code& only) : exprs{only.expr}, text(only.text) {}
  Results(Tuple exprs, std::string text) : exprs(std::move(exprs)), text(std::move(text)) {}

  Tuple exprs;
  std::string text;
};

Results any_reduction(Choices& choose, Code value, const std::vector<Axis>& axes, const std::optional<Code>& where);

}  // namespace taut::fuzz
