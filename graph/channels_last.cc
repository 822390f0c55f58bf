// A stage that reads the channels of an image along one of its own axes gets that axis last too, whatever it computes:
//
//   y = channels_first(t)                     becomes      z'(n, i, c) = max(t(n, i, c) + bias(c), 0)
//   z(n, c, i) = max(y(n, c, i) + bias(c), 0)
//
// and those that read z(n, c, i) then read z'(n, i, c). So the transpose moves on through the graph, until the next
// convolution undoes it, or it reaches an output.
#include "graph/channels_last.h"

#include <taut/operator.h>
#include <taut/ops.h>

#include <numeric>

#include "graph/rebuild.h"
#include "te/arith/sum.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

constexpr std::string_view marker = "channels_first";

template <class T>
std::vector<T> moved_last(std::vector<T> entries, int axis) {
  std::rotate(entries.begin() + axis, entries.begin() + axis + 1, entries.end());
  return entries;
}

class LayoutPass {
 public:
  explicit LayoutPass(const std::vector<Tensor>& outputs) {
    for (const Tensor& tensor : graph::tensors(outputs)) {
      const std::string name = typed_operation(tensor).name;
      if (name == marker) markers_.insert(tensor);
      // One that was left as it is runs along its pixels.
      if (name == "conv" || name == "widening_conv") {
        std::ranges::copy(stages_of(tensor), std::inserter(staying_, staying_.end()));
      }
    }
  }

  std::vector<Tensor> run(const std::vector<Tensor>& outputs) {
    if (markers_.empty()) return outputs;
    const auto sources = [](const Tensor& stage) { return stage->formula.sources(); };
    for (const Tensor& stage : producers_first(outputs, sources)) {
      if (!stand_ins_.contains(stage.shared().get())) stand_ins_.emplace(stage.shared().get(), stand_in_for(stage));
    }
    TensorMap replacements;
    for (const Tensor& output : outputs) replacements.emplace(output, in_own_layout(output));
    return new_outputs(outputs, replacements);
  }

 private:
  struct StandIn {
    Tensor tensor;
    std::optional<int> moved_axis = {};  // That of the original which it has last.
  };

  StandIn stand_in_of(const Tensor& original) const {
    StandIn stand_in = stand_ins_.at(original.shared().get());
    if (!markers_.contains(original)) stand_in.tensor = {stand_in.tensor.shared(), original.result()};
    return stand_in;
  }

  Expr read_of(const Tensor& original, const std::vector<Expr>& indices) const {
    const auto [tensor, axis] = stand_in_of(original);
    return read(tensor, axis ? moved_last(indices, *axis) : indices);
  }

  Tensor in_own_layout(const Tensor& original) {
    const auto [tensor, axis] = stand_in_of(original);
    if (!axis) return tensor;
    Tensor& copy = copies_[original];
    const auto element = [&](const Tuple& i) { return read_of(original, i); };
    if (!copy.defined()) copy = compute(original.shape(), element, original.name(), original->where);
    return copy;
  }

  // The axis of a stage that goes with the channels of something that it reads.
  std::optional<int> channel_axis(const Tensor& stage) const {
    const Formula& formula = stage->formula;
    if (staying_.contains(stage) || (!formula.is<Formula::Map>() && !formula.is<Formula::Reduction>())) return {};
    for (const Expr& e : find_all(formula.expressions(), Op::read)) {
      const std::optional<int> axis = stand_in_of(tensor_of(e)).moved_axis;
      if (!axis) continue;
      const Expr index = indices_of(e)[*axis];
      const bool is_kept_as_one = stage.rank() == tensor_of(e).rank() && stage.shape()[*axis].as_int() == 1;
      if (is_kept_as_one) return axis;
      for (const Term& term : Sum::of(index).terms) {
        const auto own = std::ranges::find_if(formula.axes, [&](const Expr& a) { return a.same_as(term.atom); });
        if (own != formula.axes.end() && term.coefficient == 1) return static_cast<int>(own - formula.axes.begin());
      }
    }
    return {};
  }

  StandIn stand_in_for(const Tensor& stage) {
    if (markers_.contains(stage)) return {in_own_layout(stage->formula.sources()[0]), 1};
    const auto is_unchanged = [&](const Tensor& source) { return stand_in_of(source).tensor.same_as(source); };
    if (std::ranges::all_of(stage->formula.sources(), is_unchanged)) return {stage};

    Formula formula = stage->formula;
    formula.transform_whole_inputs([&](const Tensor& input) { return in_own_layout(input); });
    formula.transform(
        bottom_up([&](const Expr& e) { return e->op == Op::read ? read_of(tensor_of(e), indices_of(e)) : e; }));
    const std::optional<int> axis = channel_axis(stage);
    if (!axis || *axis + 1 == stage.rank()) return {redefined(stage, stage->name, std::move(formula), {})};
    formula.axes = moved_last(formula.axes, *axis);
    return {redefined(stage, stage->name, std::move(formula), {}, moved_last(stage.shape(), *axis)), axis};
  }

  std::unordered_set<Tensor> markers_, staying_;
  std::unordered_map<const Definition*, StandIn> stand_ins_;
  TensorMap copies_;
};

std::vector<int64_t> all_axes(const Tensor& x) {
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

Tensor channels_moved_last(const Tensor& x) { return op::transpose(x, moved_last(all_axes(x), 1)); }

Tensor channels_first(const Tensor& x) {
  Tuple shape = x.shape();
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  const auto element = [&](const Tuple& i) { return x(moved_last(i, 1)); };
  return define_operator(marker, {x}, {}, [&] { return compute(shape, element); });
}

std::vector<Tensor> keep_channels_last(const std::vector<Tensor>& outputs) { return LayoutPass(outputs).run(outputs); }

}  // namespace taut::detail
