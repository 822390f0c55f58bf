// Patterns, and the search for a way to bind one.
#include "graph/match.h"

#include <fmt/format.h>

#include "runtime/refuse.h"
#include "te/arith/facts.h"
#include "te/expr/typing.h"

namespace taut {
namespace detail {

struct PatternData {
  enum class Kind : uint8_t {
    leaf,          // The tensor passes `test`.
    constraint,    // Likewise, and parts[0] matches it.
    open_op,       // It comes from the operator `name`.
    op,            // Likewise, and `parts` match the inputs.
    alternatives,  // One of the two `parts` matches it.
  };

  Kind kind;
  std::vector<pattern::Pattern> parts = {};
  std::function<bool(const Tensor&)> test = {};
  std::string name = {};
  int depth = 1;
};

bool has_extents(const Tensor& tensor, const std::vector<Expr>& wanted) {
  return std::ranges::equal(tensor.shape(), wanted, [](const Expr& extent, const Expr& other) {
    return !other.defined() || extent.same_as(other) || Facts().proves(extent == other);
  });
}

}  // namespace detail

namespace pattern {

using namespace detail;

namespace {

using Kind = PatternData::Kind;

constexpr int deepest_pattern = 1'000;
constexpr int most_retries = 100'000;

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

bool commutes(const std::string& name) {
  static const std::unordered_set<std::string_view> names{"add",   "multiply",  "minimum",     "maximum",
                                                          "equal", "not_equal", "logical_and", "logical_or"};
  return names.contains(name);
}

bool are_equal(const Attribute& a, const Attribute& b) {
  const auto as_real = [](const Attribute& value) {
    const auto* whole = std::get_if<int64_t>(&value);
    return whole ? Attribute(static_cast<double>(*whole)) : value;
  };
  return a.index() == b.index() ? a == b : as_real(a) == as_real(b);
}

// Depth first. A choice that works where it is made can spoil a later part that shares a pattern with it, so
// every choice stays open until the whole pattern is bound.
class Search {
 public:
  Search(const Pattern& pattern, const Tensor& root) : root_(root) { push(pattern, root); }

  bool run(Location where) {
    for (int retries = 0; next_ != none;) {
      const Goal goal = goals_[next_];
      next_ = goal.next;
      if (meet(goal.pattern, goal.tensor)) continue;
      if (choices_.empty()) return false;
      if (++retries > most_retries) {
        refuse(where, {.cause = fmt::format("the pattern still does not fit {} after the limit of {} tries",
                                            root_.name(), most_retries),
                       .hint = "use fewer alternatives and commutative operators, or constrain their inputs"});
      }
      take_other_way();
    }
    return true;
  }

  Match result() && {
    MatchData match{root_, std::move(bound_), {root_}, {}};
    std::vector<Tensor> ends;
    for (const Pattern& part : trail_) {
      const Tensor& tensor = match.bound.at(part);
      if (part->kind == Kind::op || part->kind == Kind::open_op) match.inside.insert(tensor);
      if (part->kind == Kind::open_op || (part->kind == Kind::leaf && tensor.same_as(root_))) {
        std::ranges::copy(operation_of(tensor).inputs, std::back_inserter(ends));
      } else if (part->kind == Kind::leaf) {
        ends.push_back(tensor);
      }
    }
    std::unordered_set<Tensor> seen = match.inside;
    std::ranges::copy_if(ends, std::back_inserter(match.inputs),
                         [&](const Tensor& t) { return seen.insert(t).second; });
    return Match(std::make_shared<const MatchData>(std::move(match)));
  }

 private:
  static constexpr size_t none = SIZE_MAX;

  // Goals form linked lists that share their tails, so a choice keeps its own as one number.
  struct Goal {
    Pattern pattern;
    Tensor tensor;
    size_t next;
  };
  struct Choice {
    size_t first_goal, bindings;
  };

  void push(const Pattern& pattern, const Tensor& tensor) {
    goals_.push_back({pattern, tensor, next_});
    next_ = goals_.size() - 1;
  }

  void push(const std::vector<Pattern>& patterns, const std::vector<Tensor>& tensors) {
    for (size_t k = patterns.size(); k-- > 0;) push(patterns[k], tensors[k]);
  }

  void keep_other_way(const std::vector<Pattern>& patterns, const std::vector<Tensor>& tensors) {
    const size_t rest = next_;
    push(patterns, tensors);
    choices_.push_back({std::exchange(next_, rest), trail_.size()});
  }

  void take_other_way() {
    for (; trail_.size() > choices_.back().bindings; trail_.pop_back()) bound_.erase(trail_.back());
    next_ = choices_.back().first_goal;
    choices_.pop_back();
  }

  bool meet(const Pattern& pattern, const Tensor& tensor) {
    const auto [binding, is_new] = bound_.try_emplace(pattern, tensor);
    if (!is_new) return binding->second.same_as(tensor);
    trail_.push_back(pattern);
    const std::vector<Pattern>& parts = pattern->parts;
    if (pattern->kind == Kind::op || pattern->kind == Kind::open_op) {
      return meet_operator(pattern, operation_of(tensor));
    }
    if (pattern->kind == Kind::alternatives) keep_other_way({parts[1]}, {tensor});
    if (!parts.empty()) push(parts[0], tensor);
    return !pattern->test || pattern->test(tensor);
  }

  bool meet_operator(const Pattern& pattern, const Operation& operation) {
    const std::vector<Pattern>& parts = pattern->parts;
    const std::vector<Tensor>& inputs = operation.inputs;
    if (operation.name != pattern->name) return false;
    if (pattern->kind == Kind::open_op) return true;
    if (parts.size() != inputs.size()) return false;
    if (parts.size() == 2 && commutes(operation.name) && !parts[0].same_as(parts[1]) && !inputs[0].same_as(inputs[1])) {
      keep_other_way(parts, {inputs[1], inputs[0]});
    }
    push(parts, inputs);
    return true;
  }

  Tensor root_;
  std::vector<Goal> goals_;
  size_t next_ = none;
  std::vector<Choice> choices_;
  std::unordered_map<Pattern, Tensor> bound_;
  std::vector<Pattern> trail_;  // The keys of `bound_`, oldest first.
};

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
  return make_pattern({Kind::constraint, {*this}, std::move(predicate)}, where);
}

Pattern Pattern::optional(std::string_view name, const std::vector<Pattern>& others, Location where) const {
  std::vector<Pattern> inputs = others;
  inputs.insert(inputs.begin(), *this);
  return is_op(name, inputs, where) | *this;
}

Pattern wildcard() { return make_pattern({Kind::leaf}, {}); }

Pattern constant() {
  const auto is_constant = [](const Tensor& tensor) {
    const Operation operation = operation_of(tensor);
    const auto value = operation.attributes.find("value");
    const bool has_number = value != operation.attributes.end() && !std::holds_alternative<std::string>(value->second);
    return operation.name == "constant" || (operation.name == "full" && has_number);
  };
  return make_pattern({.kind = Kind::leaf, .test = is_constant}, {});
}

Pattern is_op(std::string_view name) { return make_pattern({.kind = Kind::open_op, .name = std::string(name)}, {}); }

Pattern is_op(std::string_view name, const std::vector<Pattern>& inputs, Location where) {
  return make_pattern({.kind = Kind::op, .parts = inputs, .name = std::string(name)}, where);
}

Pattern operator|(const Pattern& first, const Pattern& second) {
  return make_pattern({Kind::alternatives, {first, second}}, Location::current());
}

Tensor Match::root() const { return (*this)->root; }
std::vector<Tensor> Match::inputs() const { return (*this)->inputs; }

Tensor Match::operator[](const Pattern& part) const {
  const auto binding = (*this)->bound.find(part);
  return binding == (*this)->bound.end() ? Tensor() : binding->second;
}

std::optional<Match> match(const Pattern& pattern, const Tensor& tensor, Location where) {
  if (!pattern.defined() || !tensor.defined()) {
    refuse(where, {.cause = "the pattern or the tensor to match is null", .hint = "assign to it first"});
  }
  Search search(pattern, tensor);
  return search.run(where) ? std::optional(std::move(search).result()) : std::nullopt;
}

}  // namespace pattern
}  // namespace taut
