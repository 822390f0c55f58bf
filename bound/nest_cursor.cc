// Simplifies each read with the ranges of the loops around it, before its producer takes any interval of it.
//
//   for h in 0..16, t in 0..400, i in 0..40:
//     written   src((h * 16000 + t * 40 + i) / 16000, (h * 16000 + t * 40 + i) % 16000)
//     read      src(h, t * 40 + i)
//
// An interval of the first form covers a whole axis, and one of the second is exact.
#include "bound/nest_cursor.h"

#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Maps each simplified read to the read as it was written, which is the one that verify_bounds proves. Reads inside
// its indices are simplified even there, so that both forms have the same unknowns.
ExprMap written_forms(const GuardedExprs& guarded, const Facts& facts) {
  const auto simplify_effect = [&](const Expr& original, const Expr& rebuilt) {
    return is_effect(original->op) ? facts.simplify(original) : rebuilt;
  };
  Rewriter with_simple_effects{simplify_effect, [](const Expr& e) { return !e->has_effect; }};
  ExprMap written;
  for (const auto& [lazy, effect] : guarded.effects) {
    if (effect->op != Op::read) continue;
    written.emplace(facts.simplify(effect), with_operands(effect, with_simple_effects(effect->operands)));
  }
  return written;
}

std::vector<Expr> without_reads(const std::vector<Expr>& exprs) {
  const auto rule = [](const Expr& e) { return e->op == Op::read ? zero(e->type) : e; };
  return bottom_up(rule, [](const Expr& e) { return !e->has_data; })(exprs);
}

}  // namespace

NestCursor::NestCursor(Nest& nest, const ScheduleData& schedule)
    : nest_(nest),
      schedule_(schedule),
      context_(nest.realization->around),
      facts_(nest.realization->computed.facts()) {}

void NestCursor::enter(const Loop& loop) {
  context_.loops.push_back(loop);
  facts_.bind(loop.variable, integer(0), loop.extent);
  is_never_reached_ = is_never_reached_ || loop.extent.as_int() == 0;
}

void NestCursor::assume(const Guard& guard) {
  std::vector<Expr>& guards = guard.is_from_window ? context_.window_guards : context_.guards;
  std::ranges::copy(conjuncts(guard.condition), std::back_inserter(guards));
  if (!guard.is_from_window) facts_.assume(guard.condition);
}

Expr NestCursor::finish_control(const Expr& lazy, size_t depth) { return finish({lazy}, depth, true)[0]; }

std::vector<Expr> NestCursor::finish_body(const std::vector<Expr>& lazy) {
  return finish(lazy, nest_.loops.size(), false);
}

std::vector<Expr> NestCursor::finish(const std::vector<Expr>& lazy, size_t depth, bool is_control) {
  const GuardedExprs guarded =
      guard_effects(is_never_reached_ ? without_reads(lazy) : lazy, nest_.realization->stage->definition->where);
  std::vector<Expr> finished = facts_.simplify(guarded.roots);
  const ExprMap written = written_forms(guarded, facts_);
  for (const Expr& read : find_all(finished, Op::read)) {
    const auto found = written.find(read);
    const bool has_written_form = found != written.end() && found->second->op == Op::read;
    add_access({.level = {&nest_, depth},
                .context = context_,
                .read = read,
                .written = has_written_form ? found->second : read,
                .within = is_control ? finished[0] : Expr()});
  }
  return finished;
}

void NestCursor::add_access(Access access) {
  const Expr& guard = guard_of(access.read);
  std::ranges::copy(conjuncts(guard), std::back_inserter(access.context.guards));
  // An input is there whole, so nothing will ask about its reads.
  if (const Tensor tensor = tensor_of(access.read); !schedule_.stage_of(tensor).is_input()) {
    access.facts = facts_.assuming(guard);
    access.facts.assume(access.facts.simplify_around_effects(lies_within(indices_of(access.read), tensor.shape())));
  }
  nest_.accesses.push_back(std::move(access));
}

}  // namespace taut::detail
