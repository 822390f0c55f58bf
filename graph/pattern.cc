// Building patterns. match.cc searches for a way to bind one.
#include "graph/pattern.h"

#include <fmt/format.h>

#include "runtime/refuse.h"
#include "te/arith/facts.h"
#include "te/expr/typing.h"
#include "te/tensor/operation.h"

namespace taut {

bool detail::has_extents(const Tensor& tensor, const std::vector<Expr>& wanted) {
  return std::ranges::equal(tensor.shape(), wanted, [](const Expr& extent, const Expr& other) {
    return !other.defined() || extent.same_as(other) || Facts().proves(extent == other);
  });
}

namespace pattern {

using namespace detail;

namespace {

// Destroying a pattern recurses through its parts.
constexpr int deepest_pattern = 1'000;

Pattern make_pattern(PatternData data, Location where) {
  for (const Pattern& part : data.parts) {
    if (!part.defined()) refuse(where, {.cause = "a part of the pattern is null", .hint = "use wildcard()"});
    data.depth = std::max(data.depth, part->depth + 1);
  }
  if (data.depth > deepest_pattern) {
    refuse(where, {.cause = fmt::format("the pattern is nested deeper than the limit of {}", deepest_pattern),
                   .hint = "match a long chain one link at a time, with graph::rewrite"});
  }
  return Pattern(std::make_shared<const PatternData>(std::move(data)));
}

// The integer 2 equals the float 2.0, so that has_attr("value", 2) finds both.
bool are_equal(const Attribute& a, const Attribute& b) {
  const auto as_real = [](const Attribute& value) {
    const auto* whole = std::get_if<int64_t>(&value);
    return whole ? Attribute(static_cast<double>(*whole)) : value;
  };
  return a.index() == b.index() ? a == b : as_real(a) == as_real(b);
}

// A `full` of a size is not a constant.
bool holds_constants(const Tensor& tensor) {
  const TypedOperation operation = typed_operation(tensor);
  const auto* value = operation.find<Expr>("value");
  return operation.name == "constant" || (operation.name == "full" && value && as_number(*value));
}

}  // namespace

Pattern Pattern::has_dtype(DType type) const {
  return satisfies([=](const Tensor& tensor) { return tensor.dtype() == type; });
}

Pattern Pattern::has_shape(const Shape& shape, Location where) const {
  std::vector<Expr> extents = shape.extents;
  for (Expr& extent : extents) {
    if (extent.defined()) extent = as_index(extent, "an extent of has_shape", where);
  }
  return satisfies([=](const Tensor& tensor) { return has_extents(tensor, extents); }, where);
}

Pattern Pattern::has_type(const Shape& shape, DType type, Location where) const {
  return has_shape(shape, where).has_dtype(type);
}

Pattern Pattern::has_attr(std::string_view name, const Attribute& value) const {
  return satisfies([name = std::string(name), value](const Tensor& tensor) {
    const Attributes attributes = operation_of(tensor).attributes;
    return attributes.contains(name) && are_equal(attributes.at(name), value);
  });
}

Pattern Pattern::satisfies(std::function<bool(const Tensor&)> predicate, Location where) const {
  if (!predicate) refuse(where, {.cause = "the predicate is null", .hint = "give one that takes a const Tensor&"});
  return make_pattern({PatternData::Constraint{std::move(predicate)}, {*this}}, where);
}

Pattern Pattern::optional(std::string_view name, const std::vector<Pattern>& others, Location where) const {
  std::vector<Pattern> inputs = others;
  inputs.insert(inputs.begin(), *this);
  return make_pattern({PatternData::Either{}, {is_op(name, inputs, where), *this}}, where);
}

Pattern wildcard() { return make_pattern({PatternData::Wildcard{}}, {}); }

Pattern constant() { return make_pattern({PatternData::Wildcard{holds_constants}}, {}); }

Pattern is_op(std::string_view name) { return make_pattern({PatternData::AnyCall{std::string(name)}}, {}); }

Pattern is_op(std::string_view name, const std::vector<Pattern>& inputs, Location where) {
  return make_pattern({PatternData::CallOfParts{std::string(name)}, inputs}, where);
}

Pattern operator|(const Pattern& first, const Pattern& second) {
  return make_pattern({PatternData::Either{}, {first, second}}, {});
}

}  // namespace pattern
}  // namespace taut
