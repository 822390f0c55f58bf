// Binds the parts of a pattern to tensors, by a depth-first search that can backtrack.
//
// `p | q` and a commutative operator each offer two ways. One that works where it is taken can still spoil a later
// part, so every choice stays open until the whole pattern is bound:
//
//   subtract(add(a, b), a)  against  subtract(add(x, y), y)
//   first a = x and b = y, and then the last `a` fails; so back to the add, for a = y and b = x.
#include <fmt/format.h>

#include <algorithm>

#include "graph/pattern.h"
#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "te/tensor/operation.h"

namespace taut::pattern {

using namespace detail;

namespace {

// The number of ways can double with each choice.
constexpr int most_backtracks = 100'000;

bool commutes(const std::string& name) {
  static const std::unordered_set<std::string_view> names{"add",   "multiply",  "minimum",     "maximum",
                                                          "equal", "not_equal", "logical_and", "logical_or"};
  return names.contains(name);
}

class MatchSearch {
 public:
  MatchSearch(const Pattern& pattern, const Tensor& root) : root_(root) { push_goal(pattern, root); }

  // Whether the pattern can be bound.
  bool run(Location where) {
    int backtracks = 0;
    while (next_goal_ != no_goal) {
      const Goal goal = goals_[next_goal_];
      next_goal_ = goal.next;
      if (bind(goal.pattern, goal.tensor)) continue;
      if (choices_.empty()) return false;
      if (++backtracks > most_backtracks) {
        refuse(where, {.cause = fmt::format("the pattern still does not fit {} after the limit of {} tries",
                                            root_.name(), most_backtracks),
                       .hint = "use fewer alternatives and commutative operators, or constrain their inputs"});
      }
      backtrack();
    }
    return true;
  }

  Match result() && {
    MatchData found{root_, std::move(bound_), {root_}, {}};
    std::vector<Tensor> ends;  // The tensors at which the pattern stops looking.
    const auto end_at_inputs = [&](const Tensor& tensor) {
      std::ranges::copy(typed_operation(tensor).inputs, std::back_inserter(ends));
    };
    for (const Pattern& part : trail_) {
      const Tensor& tensor = found.bound.at(part);
      detail::match(
          part->kind,
          // The root is always inside, even if only a wildcard stands for it.
          [&](const PatternData::Wildcard&) { tensor.same_as(root_) ? end_at_inputs(tensor) : ends.push_back(tensor); },
          [&](const PatternData::AnyCall&) {
            found.inside.insert(tensor);
            end_at_inputs(tensor);
          },
          [&](const PatternData::CallOfParts&) { found.inside.insert(tensor); }, [](const PatternData::Constraint&) {},
          [](const PatternData::Either&) {});
    }
    std::unordered_set<Tensor> seen = found.inside;
    for (const Tensor& end : ends) {
      if (seen.insert(end).second) found.inputs.push_back(end);
    }
    return Match(std::make_shared<const MatchData>(std::move(found)));
  }

 private:
  static constexpr size_t no_goal = SIZE_MAX;

  // A part that is still to be bound. Goals form linked lists that share their tails, so that a choice can keep
  // all that is left to do as one number.
  struct Goal {
    Pattern pattern;
    Tensor tensor;
    size_t next;
  };
  // A way that was not taken: its goals, and how many bindings there were before it.
  struct Choice {
    size_t first_goal, bindings;
  };

  void push_goal(const Pattern& pattern, const Tensor& tensor) {
    goals_.push_back({pattern, tensor, next_goal_});
    next_goal_ = goals_.size() - 1;
  }

  void push_goals(const std::vector<Pattern>& patterns, const std::vector<Tensor>& tensors) {
    for (size_t k = patterns.size(); k-- > 0;) push_goal(patterns[k], tensors[k]);
  }

  void keep_as_choice(const std::vector<Pattern>& patterns, const std::vector<Tensor>& tensors) {
    const size_t rest = next_goal_;
    push_goals(patterns, tensors);
    choices_.push_back({next_goal_, trail_.size()});
    next_goal_ = rest;
  }

  // Undoes all since the latest choice, and takes its other way.
  void backtrack() {
    const Choice choice = choices_.back();
    choices_.pop_back();
    for (; trail_.size() > choice.bindings; trail_.pop_back()) bound_.erase(trail_.back());
    next_goal_ = choice.first_goal;
  }

  // Whether the tensor fits so far. The parts of the pattern become goals.
  bool bind(const Pattern& pattern, const Tensor& tensor) {
    const auto [binding, is_new] = bound_.try_emplace(pattern, tensor);
    if (!is_new) return binding->second.same_as(tensor);
    trail_.push_back(pattern);
    const std::vector<Pattern>& parts = pattern->parts;
    return detail::match(
        pattern->kind, [&](const PatternData::Wildcard& any) { return !any.test || any.test(tensor); },
        [&](const PatternData::Constraint& constraint) {
          push_goal(parts[0], tensor);
          return constraint.test(tensor);
        },
        [&](const PatternData::AnyCall& call) { return typed_operation(tensor).name == call.name; },
        [&](const PatternData::CallOfParts& call) { return bind_inputs(call.name, parts, typed_operation(tensor)); },
        [&](const PatternData::Either&) {
          keep_as_choice({parts[1]}, {tensor});
          push_goal(parts[0], tensor);
          return true;
        });
  }

  bool bind_inputs(const std::string& name, const std::vector<Pattern>& parts, const TypedOperation& operation) {
    const std::vector<Tensor>& inputs = operation.inputs;
    if (operation.name != name || parts.size() != inputs.size()) return false;
    // The other order is no other way if both parts, or both inputs, are the same.
    if (parts.size() == 2 && commutes(name) && !parts[0].same_as(parts[1]) && !inputs[0].same_as(inputs[1])) {
      keep_as_choice(parts, {inputs[1], inputs[0]});
    }
    push_goals(parts, inputs);
    return true;
  }

  Tensor root_;
  std::vector<Goal> goals_;
  size_t next_goal_ = no_goal;
  std::vector<Choice> choices_;
  std::unordered_map<Pattern, Tensor> bound_;
  std::vector<Pattern> trail_;  // The keys of `bound_`, oldest first.
};

}  // namespace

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
  MatchSearch search(pattern, tensor);
  return search.run(where) ? std::optional(std::move(search).result()) : std::nullopt;
}

}  // namespace taut::pattern
