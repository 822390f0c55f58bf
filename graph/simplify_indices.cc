// Removes each operator that provably gives a constant, or the very values of an earlier tensor. Exporters guard
// indices that need no guard. With i = argmax(x) over an axis of 10:
//
//   gather(y, where(less(i, 0), add(i, 10), i))    becomes    gather(y, i)
//
// No rule names an operator: the proof is about the formula of an element, so it serves a user's own operators too.
#include <taut/ops.h>

#include "graph/pattern.h"
#include "graph/rebuild.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/tensor/known_range.h"
#include "te/tensor/wrapping.h"

namespace taut::graph {

using namespace detail;

namespace {

// What can be proved of any one element of a tensor whose last stage is a plain formula.
class ElementProver {
 public:
  explicit ElementProver(const Tensor& tensor)
      : tensor_(tensor),
        facts_(facts_of(tensor->formula, tensor.shape())),
        value_(mark_wrapping(tensor->formula, tensor.shape()).values()[tensor.result()]),
        forms_(facts_.simplify(inlined_forms_of(value_))) {}

  // Whether it can do nothing but give a value. A check, written or implied, must not go with the operator.
  bool is_harmless() const {
    const auto stays_inside = [&](const Expr& read) {
      return facts_.proves(lies_within(indices_of(read), tensor_of(read).shape()));
    };
    // All forms are equal, so one in which no check is left proves that none can fail.
    const auto can_fail = [](const Expr& form) { return !detail::find_all({form}, Op::check).empty(); };
    return !value_->has_call && !std::ranges::all_of(forms_, can_fail) &&
           std::ranges::all_of(detail::find_all({value_}, Op::read), stays_inside);
  }

  // Null if it is not known to be one.
  Expr constant() const {
    const auto form = std::ranges::find(forms_, Op::constant, [](const Expr& e) { return e->op; });
    return form == forms_.end() ? Expr() : *form;
  }

  // Whether it is the element that `other` broadcasts to its place.
  bool repeats(const Tensor& other) const {
    const int leading = tensor_.rank() - other.rank();
    if (other.dtype() != tensor_.dtype() || leading < 0) return false;
    std::vector<Expr> index;
    for (int d = 0; d < other.rank(); ++d) {
      const bool stretches = other.shape()[d].as_int() == 1;
      if (!stretches && !other.shape()[d].same_as(tensor_.shape()[leading + d])) return false;
      index.push_back(stretches ? integer(0) : Expr(tensor_.axis(leading + d)));
    }
    const Expr theirs = read(other, index);
    // Ranges say nothing of floats, but they may decide a choice between some.
    if (is_float(other.dtype())) return value_->op == Op::select && contains(forms_, theirs);
    return std::ranges::any_of(forms_, [&](const Expr& e) { return e.same_as(theirs) || facts_.proves(e == theirs); });
  }

 private:
  Tensor tensor_;
  Facts facts_;
  Expr value_;
  std::vector<Expr> forms_;  // `value_` simplified, with more and more of the stages that it reads written out.
};

// The inputs of its inputs, since one operator may undo another, and then its own. Long lists are left out.
std::vector<Tensor> near_producers(const TypedOperation& operation) {
  constexpr size_t most_inputs = 8;
  if (operation.inputs.size() > most_inputs) return {};
  std::vector<Tensor> producers;
  for (const Tensor& input : operation.inputs) {
    const std::vector<Tensor> further = typed_operation(input).inputs;
    if (further.size() <= most_inputs) producers.insert(producers.end(), further.begin(), further.end());
  }
  producers.insert(producers.end(), operation.inputs.begin(), operation.inputs.end());
  return producers;
}

// A cheaper tensor with the same elements, or else the tensor itself.
Tensor simplified(const Tensor& tensor) {
  const TypedOperation operation = typed_operation(tensor);
  const Formula& formula = tensor->formula;
  // An identity is a copy that was asked for.
  if (!formula.is<Formula::Map>() || operation.inputs.empty() || operation.name == "identity") return tensor;
  if (is_float(tensor.dtype()) && formula.values()[tensor.result()]->op != Op::select) return tensor;
  const ElementProver element(tensor);
  if (!element.is_harmless()) return tensor;
  if (const Expr value = element.constant(); value.defined()) {
    return named_after(tensor, [&] { return op::full(tensor.shape(), value, tensor.dtype(), tensor->where); });
  }
  for (const Tensor& other : near_producers(operation)) {
    if (!element.repeats(other)) continue;
    if (has_extents(other, tensor.shape())) return other;
    if (operation.inputs.size() > 1) {  // Or else it is a kind of broadcast already.
      return named_after(tensor, [&] { return op::broadcast_to(other, tensor.shape(), tensor->where); });
    }
  }
  // It is harmless, so if it is a checked cast, its check cannot fail.
  if (operation.name != "checked_cast" || !operation.find<DType>("dtype")) return tensor;
  return named_after(tensor, [&] { return op::cast(operation.inputs[0], tensor.dtype(), tensor->where); });
}

}  // namespace

ValueRange value_range(const Tensor& tensor, Location where) {
  if (is_float(tensor.dtype())) {
    refuse(where, {.cause = fmt::format("value_range: {} is of type {}", tensor.name(), tensor.dtype()),
                   .hint = "ask about integers or booleans"});
  }
  const auto& [limits, bound] = tensor->known[tensor.result()];
  const DType type = tensor.dtype() == DType::u64 ? DType::u64 : DType::i64;
  const Expr low = integer(static_cast<int64_t>(limits.min), type);
  const Expr high = integer(static_cast<int64_t>(limits.max), type);
  return {low, bound.defined() && !low.same_as(high) ? Facts().simplify(min(bound, high)) : high};
}

std::vector<Tensor> simplify_indices(const std::vector<Tensor>& outputs) {
  Rebuilder rebuilder;
  return map_graph(outputs, [&](const Tensor& original, const std::vector<Tensor>& inputs) {
    return simplified(rebuilder.with_inputs(original, inputs));
  });
}

}  // namespace taut::graph
