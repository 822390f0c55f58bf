// Applies rules until none fits. With the rules a - b -> a + (-b) and -(-a) -> a:
//
//   subtract(x, negative(y))  ->  add(x, negative(negative(y)))  ->  add(x, y)
//
// This is a recursion, with a stack of its own because graphs are deep:
//
//   rewritten(t):  t' = t with rewritten(input) for each input
//                  if a rule turns t' into r, give rewritten(r), and otherwise t'
//
// Each result is remembered, so the time goes with the size of the graph and the number of rules that fire.
#include <fmt/format.h>

#include "graph/pattern.h"
#include "graph/rebuild.h"
#include "runtime/refuse.h"
#include "te/tensor/operator.h"

namespace taut::graph {

using namespace detail;

namespace {

class FixedPoint {
 public:
  // A rule may move an operator along the whole graph, one link at a time, so the limit grows with the graph.
  FixedPoint(const std::vector<Rule>& rules, size_t graph_size, Location where)
      : rules_(rules), longest_chain_(1'000 + (4 * graph_size)), where_(where) {}

  void rewrite(const Tensor& root) {
    enter(root, 0);
    while (!stack_.empty()) {
      Frame& frame = stack_.back();
      if (frame.entered < frame.awaited.size()) {
        enter(Tensor(frame.awaited[frame.entered++]), frame.chain);  // A copy, since the stack may move.
      } else if (frame.rebuilt.defined()) {
        leave(rewritten_.at(frame.awaited[0]));
      } else {
        try_rules(frame);
      }
    }
  }

  const TensorMap& rewritten() const { return rewritten_; }

 private:
  // One call of the recursion.
  struct Frame {
    Tensor original;
    std::vector<Tensor> awaited;  // Its inputs; once it is rebuilt, its replacement.
    size_t chain;                 // How many rewrites, each of the result of the one before, led here.
    size_t entered = 0;           // How many of `awaited` have been entered.
    Tensor rebuilt = {};          // The original on its rewritten inputs.
  };

  void enter(const Tensor& tensor, size_t chain) {
    if (rewritten_.contains(tensor)) return;
    if (!on_stack_.insert(tensor).second) {
      refuse_loop(fmt::format("what replaces {} is computed from it", tensor.name()));
    }
    if (chain > longest_chain_) {
      refuse_loop(fmt::format("{} rewrites in a row each made way for another", longest_chain_));
    }
    stack_.push_back({tensor, typed_operation(tensor).inputs, chain});
  }

  void leave(Tensor result) {
    for (const Tensor& tensor : {stack_.back().original, stack_.back().rebuilt}) {
      on_stack_.erase(tensor);
      rewritten_.emplace(tensor, result);
    }
    stack_.pop_back();
  }

  // All the frame's inputs are rewritten.
  void try_rules(Frame& frame) {
    frame.rebuilt = rebuilder_.with_inputs(frame.original, mapped(frame.awaited, rewritten_));
    const Tensor replacement = replacement_of(frame.rebuilt);
    if (!replacement.defined()) return leave(frame.rebuilt);
    on_stack_.insert(frame.rebuilt);
    frame.awaited = {replacement};
    frame.entered = 0;
    ++frame.chain;
  }

  // By the first rule that fits and does not decline. Null if there is none.
  Tensor replacement_of(const Tensor& tensor) {
    for (size_t k = 0; k < rules_.size(); ++k) {
      const std::optional<pattern::Match> found = pattern::match(rules_[k].pattern, tensor, where_);
      const Tensor result = found ? rules_[k].replace(*found) : Tensor();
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
  size_t longest_chain_;
  Location where_;
  Rebuilder rebuilder_;
  std::vector<Frame> stack_;
  std::unordered_set<Tensor> on_stack_;
  TensorMap rewritten_;
  size_t last_rule_ = 0;
};

}  // namespace

std::vector<Tensor> rewrite(const std::vector<Tensor>& outputs, const std::vector<Rule>& rules, Location where) {
  if (!std::ranges::all_of(rules, [](const Rule& rule) { return rule.pattern.defined() && rule.replace; })) {
    refuse(where, {.cause = "rewrite: a rule lacks its pattern or its function", .hint = "give each rule both"});
  }
  FixedPoint fixed_point(rules, tensors(outputs).size(), where);
  for (const Tensor& output : outputs) fixed_point.rewrite(output);
  return new_outputs(outputs, fixed_point.rewritten());
}

}  // namespace taut::graph
