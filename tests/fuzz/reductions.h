// Random reductions, each of which has one right value under every legal schedule.
#pragma once

#include <functional>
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

// A reducer for a scan, and how to make its values from any value of the type that it was chosen for.
struct ScanReducer {
  Reducer reducer;
  std::string text;
  size_t members;
  std::function<Results(const Code&)> values;
};

ScanReducer any_scan_reducer(Choices& choose, DType type);

Results any_reduction(Choices& choose, Code value, const std::vector<Axis>& axes, const std::optional<Code>& where);

}  // namespace taut::fuzz
