// Random directives that hand work to an intrinsic or a copy engine, or move it ahead.
#include <fmt/format.h>

#include "tests/fuzz/directives.h"
#include "tests/support/intrinsics.h"

namespace taut::fuzz {

using detail::Formula;
using detail::LoopKind;

// Splits the last axis, and the last reduction axis, and gives the two inner loops to an intrinsic.
void RandomDirective::tensorize() {
  if (data().loops_changed || data().storage.engine || !suits(view_.loops_with_attachments(tensor_) == 0)) return;
  const int elements = choose_.between(2, 5);
  const int values = choose_.between(2, 4);
  const std::string name = fmt::format("tile{}", program_.code.intrinsics.size());
  const Intrinsic intrinsic = test::intrinsic_like(s_, tensor_, elements, values, name);
  if (!intrinsic.defined() || data().leaves.size() != data().formula.axes.size() + data().formula.ranges().size()) {
    return;
  }
  program_.code.intrinsics.push_back(intrinsic);

  const auto split_at = [&](size_t position, int factor) {
    direct(fmt::format("split({}, {})", loop_text(position), factor),
           [&](const Stage& stage) { stage.split(loop(position), factor); });
  };
  size_t first = data().formula.axes.size();
  split_at(first - 1, elements);
  if (data().formula.is<Formula::Reduction>()) {
    split_at(data().leaves.size() - 1, values);
    for (; first + 2 < data().leaves.size(); ++first) {
      direct(fmt::format("reorder({{{}, {}}})", loop_text(first + 1), loop_text(first)),
             [&](const Stage& stage) { stage.reorder({loop(first + 1), loop(first)}); });
    }
  }
  direct(fmt::format("tensorize({}, intrinsic_like(s, {}, {}, {}, \"{}\"))", loop_text(first),
                     program_.variables.at(tensor_), elements, values, name),
         [&](const Stage& stage) { stage.tensorize(loop(first), intrinsic); });
}

// A ring that reads a stage of its own loop is mostly refused, so it seldom gets one.
void RandomDirective::ring_buffer() {
  const std::vector<LoopLevel> levels = view_.levels_around(tensor_);
  const auto is_beside_it = [&](const Tensor& source) {
    return !data(source).storage.ring && view_.levels_around(source) == levels;
  };
  if (!suits(is_movable() && !data().stored && !levels.empty() &&
             view_.loop_at(levels.back()).kind != LoopKind::parallel &&
             std::ranges::none_of(data().formula.sources(), is_beside_it))) {
    return;
  }
  const int copies = is_blind_ ? any_factor() : choose_.among({2, 2, 3, 5});
  direct(fmt::format("ring_buffer({})", copies), [&](const Stage& stage) { stage.ring_buffer(copies); });
}

void RandomDirective::copy_with() {
  const Formula& formula = data().formula;
  const bool is_copy = formula.is<Formula::Map>() && formula.values().size() == 1 &&
                       formula.values()[0]->op == detail::Op::read &&
                       !data(tensor_of(formula.values()[0])).is_inlined();
  if (!suits(is_movable() && is_copy && !data().loops_changed && view_.loops_with_attachments(tensor_) == 0)) return;
  const int levels = choose_.below(3);
  const SimulatedCopyEngine engine(fmt::format("engine{}", program_.engines.size()), {.max_levels = levels});
  program_.engines.push_back(engine);
  program_.code.engines.push_back(engine);
  direct(fmt::format("copy_with(SimulatedCopyEngine(\"{}\", {{.max_levels = {}}}))", engine.name(), levels),
         [&](const Stage& stage) { stage.copy_with(engine); });
}

// All that a staged tile takes, since single draws seldom line up so.
void RandomDirective::stage_through_engine() {
  const size_t stages = program_.stages.size();
  cache_read();
  if (program_.stages.size() == stages) return;
  tensor_ = program_.stages.back();
  compute_at();
  if (choose_.chance(80)) copy_with();
  if (choose_.chance(70)) choose_.chance(80) ? ring_buffer() : store();
}

}  // namespace taut::fuzz
