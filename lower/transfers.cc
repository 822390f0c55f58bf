// Replaces the loops of a copy by calls of its engine: one pair for as many of the innermost loops as step evenly
// through both buffers. For a gather of rows, that is all but the outermost:
//
//   for i in 0..4: for j in 0..64:                     for i in 0..4: start(B + i * 64, A + X[i] * 64, 64 elements)
//     B[i * 64 + j] = A[X[i] * 64 + j]      becomes    for i in 0..4: wait(the same)
//
// The wait names the source too, which must stay as it is until then.
#include <fmt/format.h>

#include "lower/loop_box.h"
#include "lower/statements.h"
#include "runtime/copy_engine.h"
#include "schedule/accelerator_primitives.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

// What an access reaches inside a box, if that is a window.
std::optional<StridedWindow> window_in_box(const Expr& access, const LoopBox& box, const Facts& facts) {
  const Expr offset = facts.simplify(offset_of(access));
  StridedWindow window{buffer_of(access), offset, {}, {}};
  for (const auto& [variable, begin, end] : box.sides) {
    const Expr stride = box.stride_of(offset, variable);
    if (!stride.defined()) return std::nullopt;
    window.offset = substitute(window.offset, {{variable, begin}});
    window.extents.push_back(end - begin);
    window.strides.push_back(stride);
  }
  return window;
}

bool is_plain_load(const Expr& value) {
  const auto is_check = [](const Expr& part) { return part->op == Op::check || is_true(part); };
  return value->op == Op::load && std::ranges::all_of(conjuncts(guard_of(value)), is_check);
}

}  // namespace

StatementBuilder::Transfers StatementBuilder::transfers(const Nest& nest) const {
  const StageData& stage = *nest.realization->stage;
  const Expr source = values(nest)[0];
  if (!is_plain_load(source)) {
    refuse_engine(stage, fmt::format("an engine only copies, and an element of {} is {}", stage.name(), nest.values[0]),
                  "give the engine a cache_read of a tensor that is not inlined");
  }
  // With no loop left, the box is a single element, which is always a window.
  for (size_t first = 0;; ++first) {
    const std::optional<LoopBox> box = box_of(nest, first, buffers_);
    if (!box || uses_any(guard_of(source), box->variables())) continue;
    const std::optional<StridedWindow> from = window_in_box(source, *box, nest.facts.back());
    const std::optional<StridedWindow> to = window_in_box(elements(nest)[0], *box, nest.facts.back());
    if (!from || !to) continue;

    const auto in_loops = [&](const Stmt& body) {
      return guarded(nest, 0, Guards::all,
                     loops(nest, 0, first, if_then(box->is_reached, if_then(guard_of(source), body))));
    };
    auto [start, wait] = transfer_routines(stage.storage.engine->value);
    const Stmt checks = is_checked_ ? box->loops(block({Evaluate{source}, count(nest)})) : Stmt();
    return {in_loops(block({checks, call(std::move(start), {*from}, {*to}, CallRoutine::Timing::starts)})),
            in_loops(call(std::move(wait), {*from}, {*to}, CallRoutine::Timing::waits))};
  }
}

}  // namespace taut::detail
