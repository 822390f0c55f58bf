#include "graph/boxes/restate.h"

#include <fmt/ranges.h>

#include "te/expr/print.h"
#include "te/tensor/operator.h"

namespace taut::detail {

std::vector<Tensor> results_with(const Tensor& tensor) {
  std::vector<Tensor> results;
  for (int k = 0; k < std::ssize(tensor->types); ++k) results.emplace_back(tensor.shared(), k);
  return results;
}

Tensor Restater::of(const Tensor& tensor) {
  const auto sources_of = [&](const Tensor& t) { return has(t) ? std::vector<Tensor>() : t->formula.sources(); };
  const auto redirect = [&](const Expr& e) {
    if (e->op == Op::read) return read(restated_.at(tensor_of(e)), indices_of(e));
    return sizes_.contains(e) ? sizes_.at(e) : e;
  };
  for (const Tensor& stage : producers_first({tensor}, sources_of)) {
    if (has(stage)) continue;
    Formula formula = stage->formula;
    formula.transform(bottom_up(redirect));
    formula.transform_whole_inputs([&](const Tensor& input) { return restated_.at(input); });
    if (auto* round = formula.as<Formula::Round>()) round->range.end = substitute(round->range.end, sizes_);
    const Tuple shape = substitution(sizes_)(stage.shape());
    const std::vector<Tensor> results = formula.is<Formula::Constant>() ? std::vector{stage}
                                        : stage->is_hoisted
                                            ? define_hoisted(stage->name, shape, stage->types, formula, stage->where)
                                            : define(stage->name, shape, stage->types, formula, stage->where);
    for (const Tensor& result : results) restated_.try_emplace({stage.shared(), result.result()}, result);
  }
  return restated_.at(tensor);
}

// As for a kernel, each size stands alone in some shape.
ExprMap sizes_from_shapes(const std::vector<Tensor>& inputs, const std::vector<std::vector<int64_t>>& shapes,
                          Location where) {
  ExprMap sizes;
  for (size_t k = 0; k < inputs.size(); ++k) {
    for (size_t d = 0; d < std::min(inputs[k].shape().size(), shapes[k].size()); ++d) {
      if (is_size(inputs[k].shape()[d])) sizes.try_emplace(inputs[k].shape()[d], integer(shapes[k][d]));
    }
  }
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Tuple expected = Facts().simplify(substitution(sizes)(inputs[k].shape()));
    if (std::ranges::equal(expected, shapes[k], {}, &Expr::as_int)) continue;
    refuse(where, {.cause = fmt::format("{} has the shape {}, but its array has ({})", inputs[k].name(),
                                        shape_text(expected), fmt::join(shapes[k], ", ")),
                   .hint = "give an array of that shape, and let each size stand alone in the shape of some input"});
  }
  return sizes;
}

}  // namespace taut::detail
