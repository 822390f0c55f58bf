// Patterns over graphs of operators. docs/graphs.md shows them at work.
#pragma once

#include <taut/operator.h>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace taut::detail {
struct MatchData;
struct PatternData;
}  // namespace taut::detail

#pragma GCC visibility push(default)
namespace taut::pattern {

/// Describes a tensor by how it was made. A pattern that is used twice matches the same tensor twice.
class Pattern : public detail::Handle<const detail::PatternData> {
 public:
  using Handle::Handle;

  /// Each of these gives a new pattern that asks one thing more, and leaves the rest open.
  Pattern has_dtype(DType type) const;
  /// An extent may be `any_size`.
  Pattern has_shape(const Shape& shape, Location where = Location::current()) const;
  Pattern has_type(const Shape& shape, DType type, Location where = Location::current()) const;
  Pattern has_attr(std::string_view name, const Attribute& value) const;
  Pattern satisfies(std::function<bool(const Tensor&)> predicate, Location where = Location::current()) const;

  /// This pattern, with or without an operator after it whose further inputs are `others`. With, if it can.
  Pattern optional(std::string_view name, const std::vector<Pattern>& others = {},
                   Location where = Location::current()) const;
};

/// In a shape, stands for any extent.
inline const Expr any_size;

/// Any tensor.
Pattern wildcard();
/// A tensor from `taut::constant`, or from `op::full` with a number, as a number given to an operator is.
Pattern constant();
/// A result of this operator, whatever its inputs.
Pattern is_op(std::string_view name);
/// Likewise with these inputs. The two of a commutative operator, such as "add", match in either order.
Pattern is_op(std::string_view name, const std::vector<Pattern>& inputs, Location where = Location::current());
/// Either; the first if both fit.
Pattern operator|(const Pattern& first, const Pattern& second);

/// The tensors that the parts of a pattern stand for in one place.
class Match : public detail::Handle<const detail::MatchData> {
 public:
  using Handle::Handle;

  /// The tensor that the whole pattern matched.
  Tensor root() const;
  /// The tensor that a part matched. Null for a part of an alternative that was not taken.
  Tensor operator[](const Pattern& part) const;
  /// What the matched operators take from outside the match: each tensor once, in the pattern's order.
  std::vector<Tensor> inputs() const;
};

/// Matches at this tensor only. `graph::find_all` searches.
std::optional<Match> match(const Pattern& pattern, const Tensor& tensor, Location where = Location::current());

}  // namespace taut::pattern
#pragma GCC visibility pop
