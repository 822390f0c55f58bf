#include "graph/rebuild.h"

#include <taut/ops.h>

#include "graph/naming.h"
#include "te/ops/indexing.h"
#include "te/tensor/operator.h"

namespace taut::detail {

std::vector<Tensor> mapped(std::vector<Tensor> tensors, const TensorMap& map) {
  for (Tensor& tensor : tensors) {
    if (const auto entry = map.find(tensor); entry != map.end()) tensor = entry->second;
  }
  return tensors;
}

Tensor Rebuilder::with_inputs(const Tensor& tensor, const std::vector<Tensor>& inputs) {
  const TypedOperation operation = typed_operation(tensor);
  if (same(operation.inputs, inputs)) return tensor;
  // New indices must pass the tests that the old ones did.
  if (op::is_indexing(operation)) {
    return named_after(tensor, [&] { return op::index_again(operation, inputs, tensor->where); });
  }
  TensorMap changed;
  for (size_t k = 0; k < inputs.size(); ++k) changed.emplace(operation.inputs[k], inputs[k]);
  for (const Tensor& stage : stages_of(tensor)) changed.emplace(stage, with_sources(stage, changed));
  return changed.at(tensor);
}

Tensor Rebuilder::with_sources(const Tensor& stage, const TensorMap& changed) {
  std::vector<Tensor> before = stage->formula.sources();
  // An operator need not read its inputs, as `size` does not.
  for (const auto& [result, operation] : stage->operations) {
    before.insert(before.end(), operation->inputs.begin(), operation->inputs.end());
  }
  const std::vector<Tensor> sources = mapped(before, changed);
  if (same(before, sources)) return stage;

  // The operator's other results may have led here already.
  Copy& copy = copies_[Tensor(stage.shared(), 0)];
  if (!same(copy.sources, sources)) {
    const auto redirect = [&](const Expr& e) {
      return e->op == Op::read ? convert(e->type, read(mapped({tensor_of(e)}, changed)[0], indices_of(e))) : e;
    };
    Formula formula = stage->formula;
    formula.transform_whole_inputs([&](const Tensor& input) { return mapped({input}, changed)[0]; });
    formula.transform(bottom_up(redirect));
    const auto on_new_inputs = [&](TypedOperation& operation) { operation.inputs = mapped(operation.inputs, changed); };
    copy = {sources, redefined(stage, stage->name, std::move(formula), edited(stage->operations, on_new_inputs))};
  }
  return {copy.stage.shared(), stage.result()};
}

Tensor redefined(const Tensor& stage, const std::string& name, Formula formula, Operations operations,
                 const std::optional<Tuple>& other_shape) {
  const Tuple shape = other_shape.value_or(stage.shape());
  formula = formula.with_new_axes();  // One schedule may hold both stages.
  std::vector<DType> types = stage->types;
  if (formula.is<Formula::Map>()) std::ranges::transform(formula.values(), types.begin(), &Expr::dtype);
  if (formula.is<Formula::Reduction>() || formula.is<Formula::Scan>()) {
    std::ranges::transform(formula.combiner().finish, types.begin(), &Expr::dtype);
  }
  if (stage->is_hoisted) return define_hoisted(name, shape, types, formula, stage->where)[stage.result()];
  return define(name, shape, std::move(types), std::move(formula), stage->where, std::move(operations))[stage.result()];
}

Operations edited(const Operations& operations, const std::function<void(TypedOperation&)>& change) {
  Operations copies;
  for (const auto& [result, operation] : operations) {
    const auto copy = std::make_shared<TypedOperation>(*operation);
    change(*copy);
    copies.emplace(result, copy);
  }
  return copies;
}

Tensor named_after(const Tensor& original, const std::function<Tensor()>& make) {
  // A tensor that is called after its operator has no name of its own to pass on.
  if (original.name() == typed_operation(original).name) return make();
  return define_named({.results = {original.name()}}, [&] { return std::vector{make()}; })[0];
}

std::vector<Tensor> map_graph(const std::vector<Tensor>& outputs, const ReplaceTensor& replace) {
  TensorMap replacements;
  for (const Tensor& tensor : graph::tensors(outputs)) {
    replacements.emplace(tensor, replace(tensor, mapped(typed_operation(tensor).inputs, replacements)));
  }
  return new_outputs(outputs, replacements);
}

std::vector<Tensor> new_outputs(const std::vector<Tensor>& outputs, const TensorMap& replacements) {
  // An output that has not changed has first claim to its tensor.
  std::unordered_set<Tensor> taken;
  for (const Tensor& output : outputs) {
    if (replacements.at(output).same_as(output)) taken.insert(output);
  }
  TensorMap results;
  for (const Tensor& output : outputs) {
    const Tensor& result = replacements.at(output);
    if (result.same_as(output) || results.contains(output)) continue;
    const bool is_free = !result->formula.is_input() && taken.insert(result).second;
    results.emplace(output, is_free ? result : op::identity(result, output.name(), output->where));
  }
  return mapped(outputs, results);
}

}  // namespace taut::detail
