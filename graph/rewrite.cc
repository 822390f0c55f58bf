// Passes that patterns drive: rewriting to a fixed point, and partitioning.
#include <fmt/format.h>

#include <ranges>

#include "graph/match.h"
#include "graph/rebuild.h"
#include "runtime/refuse.h"
#include "te/tensor/operator.h"

namespace taut::graph {

using namespace detail;
using pattern::Match;

namespace {

// Brings tensors to rest: first the inputs, then the tensor, then whatever a rule has put in its place. What is
// at rest is never looked at again, so the time goes with the graph and the rules that fire.
class FixedPoint {
 public:
  FixedPoint(const std::vector<Rule>& rules, size_t graph_size, Location where)
      : rules_(rules), longest_run_(1'000 + (4 * graph_size)), where_(where) {}

  void settle(const Tensor& root) {
    for (enter(root, 0); !path_.empty();) {
      Frame& frame = path_.back();
      if (frame.entered < frame.awaited.size()) {
        enter(Tensor(frame.awaited[frame.entered++]), frame.run);
      } else if (frame.rebuilt.defined()) {
        leave(at_rest_.at(frame.awaited[0]));
      } else {
        try_rules(frame);
      }
    }
  }

  const TensorMap& at_rest() const { return at_rest_; }

 private:
  struct Frame {
    Tensor original;
    std::vector<Tensor> awaited;  // Its inputs; once it is rebuilt, its replacement.
    size_t run;                   // How many rewrites, each of the result of the one before, led here.
    size_t entered = 0;
    Tensor rebuilt = {};
  };

  void enter(const Tensor& tensor, size_t run) {
    if (at_rest_.contains(tensor)) return;
    if (!open_.insert(tensor).second) refuse_loop(fmt::format("what replaces {} is computed from it", tensor.name()));
    if (run > longest_run_) refuse_loop(fmt::format("{} rewrites in a row each made way for another", longest_run_));
    path_.push_back({tensor, operation_of(tensor).inputs, run});
  }

  void leave(Tensor result) {
    for (const Tensor& tensor : {path_.back().original, path_.back().rebuilt}) {
      open_.erase(tensor);
      at_rest_.emplace(tensor, result);
    }
    path_.pop_back();
  }

  void try_rules(Frame& frame) {
    frame.rebuilt = rebuilder_.with_inputs(frame.original, mapped(frame.awaited, at_rest_));
    const Tensor replacement = replacement_of(frame.rebuilt);
    if (!replacement.defined()) return leave(frame.rebuilt);
    open_.insert(frame.rebuilt);
    frame = {frame.original, {replacement}, frame.run + 1, 0, frame.rebuilt};
  }

  Tensor replacement_of(const Tensor& tensor) {
    for (size_t k = 0; k < rules_.size(); ++k) {
      const std::optional<Match> match = pattern::match(rules_[k].pattern, tensor, where_);
      const Tensor result = match ? rules_[k].replace(*match) : Tensor();
      if (!result.defined() || result.same_as(tensor)) continue;
      if (result.dtype() != tensor.dtype() || !has_extents(result, tensor.shape())) {
        refuse(where_, {.cause = fmt::format("rewrite: rule {} turns {} from {} into {}", k, tensor.name(),
                                             type_text(tensor), type_text(result)),
                        .hint = "keep the type and the shape, with op::cast, op::reshape or op::broadcast_to"});
      }
      last_rule_ = k;
      return result;
    }
    return {};
  }

  [[noreturn]] void refuse_loop(const std::string& evidence) const {
    refuse(where_, {"rewrite: the rules loop: " + evidence, fmt::format("the last to fire was rule {}", last_rule_),
                    "make it decline, or not match, what it or another rule has made"});
  }

  const std::vector<Rule>& rules_;
  size_t longest_run_;
  Location where_;
  Rebuilder rebuilder_;
  std::vector<Frame> path_;
  std::unordered_set<Tensor> open_;
  TensorMap at_rest_;
  size_t last_rule_ = 0;
};

using UseCounts = std::unordered_map<Tensor, int64_t>;

template <class Tensors>
UseCounts uses_by(const Tensors& readers) {
  UseCounts uses;
  for (const Tensor& reader : readers) {
    for (const Tensor& input : operation_of(reader).inputs) ++uses[input];
  }
  return uses;
}

// Whether the rest of the graph uses nothing of the match but its root.
bool is_closed(const Match& match, const UseCounts& uses) {
  UseCounts own = uses_by(match->inside);
  return std::ranges::all_of(match->inside, [&](const Tensor& tensor) {
    return tensor.same_as(match.root()) || own[tensor] == uses.at(tensor);
  });
}

// By their roots. They do not overlap.
std::unordered_map<Tensor, Match> choose_groups(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                                                const PartitionOptions& options, Location where) {
  const std::vector<Tensor> all = tensors(outputs);
  UseCounts uses = uses_by(all);
  for (const Tensor& output : outputs) ++uses[output];
  const auto is_input = [](const Tensor& tensor) { return tensor->formula.is_input(); };
  std::unordered_map<Tensor, Match> groups;
  std::unordered_set<Tensor> grouped;
  for (const Tensor& tensor : std::views::reverse(all)) {
    const std::optional<Match> match = grouped.contains(tensor) ? std::nullopt : pattern::match(pattern, tensor, where);
    if (!match || is_input(tensor) || !is_closed(*match, uses) || (options.check && !options.check(*match))) continue;
    grouped.insert((*match)->inside.begin(), (*match)->inside.end());
    groups.emplace(tensor, *match);
  }
  return groups;
}

}  // namespace

std::vector<Tensor> rewrite(const std::vector<Tensor>& outputs, const std::vector<Rule>& rules, Location where) {
  if (!std::ranges::all_of(rules, [](const Rule& rule) { return rule.pattern.defined() && rule.replace; })) {
    refuse(where, {.cause = "rewrite: a rule lacks its pattern or its function", .hint = "give each rule both"});
  }
  FixedPoint fixed_point(rules, tensors(outputs).size(), where);
  for (const Tensor& output : outputs) fixed_point.settle(output);
  return new_outputs(outputs, fixed_point.at_rest());
}

std::vector<Tensor> partition(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                              std::string_view name, const PartitionOptions& options, Location where) {
  if (name.empty()) refuse(where, {.cause = "partition: the name is empty", .hint = "name the new operator"});
  const std::unordered_map<Tensor, Match> groups = choose_groups(outputs, pattern, options, where);
  Rebuilder rebuilder;
  TensorMap made;
  return transform(outputs, [&](const Tensor& original, const std::vector<Tensor>& inputs) {
    Tensor result = rebuilder.with_inputs(original, inputs);
    if (const auto group = groups.find(original); group != groups.end()) {
      const Operation operation{std::string(name), mapped(group->second.inputs(), made)};
      result = options.offload ? extern_stage(result.shape(), {result.dtype()}, operation.inputs,
                                              options.offload(group->second), name, where)[0]
                               : restaged(result, operation.name, result->formula);
      unfinished(result).operations[result.result()] = operation;
    }
    return made[original] = result;
  });
}

}  // namespace taut::graph
