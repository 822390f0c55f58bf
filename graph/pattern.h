// What a Pattern and a Match hold.
#pragma once

#include <taut/pattern.h>

#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

namespace taut::detail {

struct PatternData {
  using Predicate = std::function<bool(const Tensor&)>;

  // Any tensor that passes the test, if there is one.
  struct Wildcard {
    Predicate test = {};
  };
  // A tensor that passes the test, and that parts[0] matches.
  struct Constraint {
    Predicate test;
  };
  // A result of this operator, whatever its inputs are.
  struct AnyCall {
    std::string name;
  };
  // A result of this operator, whose inputs `parts` match.
  struct CallOfParts {
    std::string name;
  };
  // A tensor that one of the two `parts` matches.
  struct Either {};

  std::variant<Wildcard, Constraint, AnyCall, CallOfParts, Either> kind;
  std::vector<pattern::Pattern> parts = {};
  int depth = 1;
};

struct MatchData {
  Tensor root;
  std::unordered_map<pattern::Pattern, Tensor> bound;
  std::unordered_set<Tensor> inside;  // The root, and the results of the other operators that the pattern names.
  std::vector<Tensor> inputs;
};

// Whether the extents are equal whatever the sizes are. A null one in `wanted` stands for any.
bool has_extents(const Tensor& tensor, const std::vector<Expr>& wanted);

}  // namespace taut::detail
