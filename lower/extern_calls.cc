// Writes an extern stage as one call. One on windows is also told where they lie, in an array after its inputs:
//
//   if 0 < min(8, 30 - 8 * o):
//     i64 Y.origins[2] = {max(8 * o - 1, 0), 8 * o}
//     call Y(X[max(8 * o - 1, 0) : 10 by 1], Y.origins; Y[0 : 8 by 1])
#include "lower/statements.h"

namespace taut::detail {
namespace {

// Each loop's variable at 0.
ExprMap first_iteration(std::span<const Loop> loops) {
  ExprMap zeros;
  for (const Loop& loop : loops) zeros[loop.variable] = integer(0);
  return zeros;
}

// The elements that a load from a box goes through in these loops.
StridedWindow window_of(const Expr& element, std::span<const Loop> loops) {
  StridedWindow window{buffer_of(element), substitute(offset_of(element), first_iteration(loops)), {}, {}};
  for (const Loop& loop : loops) {
    ExprMap next = first_iteration(loops);
    next[loop.variable] = integer(1);
    window.extents.push_back(loop.extent);
    window.strides.push_back(Facts().simplify(substitute(offset_of(element), next) - window.offset));
  }
  return window;
}

}  // namespace

Stmt StatementBuilder::call_extern(const Realization& realization, std::vector<StridedWindow> inputs,
                                   std::vector<StridedWindow> outputs) const {
  const StageData& stage = *realization.stage;
  Routine routine = extern_routine(stage.name(), stage.formula.as<Formula::Extern>()->function, inputs.size());
  return call(std::move(routine), std::move(inputs), std::move(outputs));
}

Stmt StatementBuilder::call_on_whole_arrays(const Realization& realization) const {
  const StageData& stage = *realization.stage;
  std::vector<StridedWindow> inputs, outputs;
  for (const Tensor& input : stage.formula.whole_inputs()) {
    const Realization* source = *std::ranges::find_if(
        plan_.realized.at(input.shared().get()),
        [&](const Realization* candidate) { return candidate->computed.encloses(realization.computed); });
    inputs.push_back(buffers_.whole(*source, input.result()));
  }
  for (int result = 0; result < std::ssize(stage.definition->types); ++result) {
    outputs.push_back(buffers_.whole(realization, result));
  }
  return call_extern(realization, std::move(inputs), std::move(outputs));
}

Stmt StatementBuilder::call_on_windows(const Nest& nest) const {
  std::vector<StridedWindow> inputs, outputs;
  std::vector<Expr> origins;
  const auto add = [&](std::vector<StridedWindow>& windows, const Expr& element, std::span<const Loop> loops,
                       const std::vector<Expr>& indices) {
    windows.push_back(window_of(element, loops));
    std::ranges::copy(substitution(first_iteration(loops))(indices), std::back_inserter(origins));
  };
  std::vector<BufferRef> own;
  for (const Access& access : nest.accesses) {
    const Tensor input = tensor_of(access.read);
    // An input of which it never needs an element may have no buffer.
    const Expr element = buffers_.is_served(access)
                             ? buffers_.in_control(nest, access.read)
                             : load(own.emplace_back(new_buffer(input.name(), input.dtype(), integer(0))), integer(0));
    add(inputs, element, std::span(access.context.loops).last(input.rank()), indices_of(access.read));
  }
  for (const Expr& element : elements(nest)) add(outputs, element, nest.loops, nest.indices);

  const Expr count = integer(std::ssize(origins));
  const BufferRef& table =
      own.emplace_back(new_buffer(nest.realization->stage->name() + ".origins", DType::i64, count));
  std::vector<Stmt> statements;
  for (const Expr& origin : origins) statements.push_back(store(load(table, integer(std::ssize(statements))), origin));
  inputs.push_back(dense_window(table, {count}));
  statements.push_back(call_extern(*nest.realization, std::move(inputs), std::move(outputs)));
  return block(std::move(statements), own);
}

}  // namespace taut::detail
