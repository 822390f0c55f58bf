#include "graph/cut.h"

#include "graph/rebuild.h"
#include "te/tensor/operator.h"

namespace taut::detail {

KernelNeeds needs_of(const std::vector<Tensor>& outputs) {
  KernelNeeds needs;
  std::vector<Expr> used;
  for (const Tensor& stage : producers_first(outputs, [](const Tensor& reader) { return reader->formula.sources(); })) {
    if (stage->formula.is<Formula::Placeholder>()) needs.placeholders.push_back(stage);
    std::ranges::copy(stage.shape(), std::back_inserter(used));
    std::ranges::copy(stage->formula.expressions(), std::back_inserter(used));
  }
  needs.sizes = find_all(used, Op::variable);
  std::erase_if(needs.sizes, [](const Expr& variable) { return !is_size(variable); });
  return needs;
}

std::vector<Tensor> reading_stored(const std::vector<Tensor>& outputs, const TensorMap& stored) {
  const auto inputs_of = [&](const Tensor& tensor) {
    return stored.contains(tensor) ? std::vector<Tensor>() : typed_operation(tensor).inputs;
  };
  Rebuilder rebuilder;
  TensorMap replacements = stored;
  for (const Tensor& tensor : producers_first(outputs, inputs_of)) {
    if (stored.contains(tensor)) continue;
    replacements.emplace(tensor, rebuilder.with_inputs(tensor, mapped(inputs_of(tensor), replacements)));
  }
  return mapped(outputs, replacements);
}

}  // namespace taut::detail
