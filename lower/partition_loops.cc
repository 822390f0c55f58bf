// A condition is settled at the innermost rolled loop that it uses. The iterations of that loop in which it holds for
// all lanes and all unrolled copies are the steady ones; the others keep a guarded copy of the body.
#include "lower/passes.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// Guarded copies are partitioned in their turn only this many times, which keeps the code small.
constexpr int most_nested_tails = 2;

// Gathers what should hold in the steady iterations of a loop.
class Wishes {
 public:
  Wishes(const For& loop, const Stmt& part, const Facts& facts) : loop_(loop), steady_(facts) { gather(part, facts); }

  const std::vector<Expr>& conditions() const { return conditions_; }
  const Facts& steady_facts() const { return steady_; }
  bool is_innermost() const { return is_innermost_; }
  bool has_vectors() const { return has_vectors_; }

 private:
  void gather(const Stmt& stmt, const Facts& facts) {
    if (const auto* inner = stmt.as<For>()) {
      std::vector<Expr>& variables = is_rolled(inner->kind) ? rolled_ : written_out_;
      is_innermost_ = is_innermost_ && !is_rolled(inner->kind);
      has_vectors_ = has_vectors_ || inner->kind == LoopKind::vectorized;
      variables.push_back(inner->variable);
      gather(inner->body, inner->inside(facts));
      variables.pop_back();
      return;
    }
    // Any other If is as far out as it can be already.
    if (const auto* branch = stmt.as<If>(); branch && uses_any(branch->condition, written_out_)) {
      wish(branch->condition, facts);
    }
    if (const auto* write = stmt.as<Store>()) {
      for (const Expr& e : post_order(expressions_of(*write))) {
        if (is_effect(e->op)) wish(guard_of(e), facts);
        if (e->op == Op::check) wish(e->operands[1], facts);
        if (e->op == Op::load) wish_unclamped(e->operands[1], facts);
      }
    }
    for (const Stmt& child : children_of(stmt)) gather(child, facts);
  }

  // A clamped index is contiguous only where the clamp does nothing.
  void wish_unclamped(const Expr& index, const Facts& facts) {
    for (const Term& term : Sum::of(index).terms) {
      const Expr& e = term.atom;
      if ((e->op != Op::min && e->op != Op::max) || !uses_any(e, written_out_) || e->depth > 16) continue;
      const bool first_varies = uses_any(e->operands[0], written_out_);
      const Expr& varying = e->operands[first_varies ? 0 : 1];
      const Expr& edge = e->operands[first_varies ? 1 : 0];
      wish(e->op == Op::min ? varying <= edge : edge <= varying, facts);
      wish_unclamped(varying, facts);
    }
  }

  void wish(const Expr& condition, const Facts& facts) {
    for (const Expr& part : conjuncts(condition)) {
      if (part->op == Op::logical_not && part->operands[0]->op == Op::logical_or && part->depth < 16) {
        for (const Expr& side : part->operands[0]->operands) wish(!side, facts);
      } else if (!part->has_effect && uses(part, loop_.variable) && !uses_any(part, rolled_) &&
                 !contains(seen_, part)) {
        seen_.push_back(part);
        grant(part, facts);
      }
    }
  }

  void grant(const Expr& condition, const Facts& facts) {
    const std::optional<Sum> excess = as_nonpositive(condition);
    if (!excess || !is_tame(*excess) || conditions_.size() >= 16) return;
    const Expr most = relax(excess->expr(), Side::high, written_out_, facts, Narrowing::none);
    if (!most.defined()) return;
    for (const Expr& choice : choices_of(most, Op::max)) {
      const Expr always = steady_.simplify(balanced(Sum::of(choice)));
      if (always->op == Op::constant) continue;
      std::erase_if(conditions_, [&](const Expr& earlier) { return Facts().assuming(always).proves(earlier); });
      conditions_.push_back(always);
      steady_.assume(always);
    }
  }

  // sum <= 0, with each term on the side where it is positive.
  static Expr balanced(const Sum& sum) {
    Sum left{.constant = std::max<int64_t>(sum.constant, 0)};
    std::ranges::copy_if(sum.terms, std::back_inserter(left.terms),
                         [](const Term& term) { return term.coefficient > 0; });
    return left.expr() <= (left - sum).expr();
  }

  const For& loop_;
  Facts steady_;
  std::vector<Expr> rolled_, written_out_;  // The inner loops around the statement at hand.
  std::vector<Expr> seen_, conditions_;
  bool is_innermost_ = true;
  bool has_vectors_ = false;
};

Stmt partition(const Stmt& stmt, const Facts& facts, int tails);

// Masked vectors take much code and run seldom, so an edge does not unroll them, unless that keeps a tile in registers.
Stmt rolled_if_masked(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (!loop || loop->kind != LoopKind::unrolled) return stmt;
  const auto is_masked = [&](const Stmt& inner) {
    const auto* lanes = inner.as<For>();
    const auto* mask = lanes && lanes->kind == LoopKind::vectorized ? lanes->body.as<If>() : nullptr;
    // One that unrolling makes constant costs nothing.
    return mask && uses(mask->condition, lanes->variable) &&
           std::ssize(mask->condition->variables) > (uses(mask->condition, loop->variable) ? 2 : 1);
  };
  if (!is_masked(loop->body) && std::ranges::none_of(children_of(loop->body), is_masked)) return stmt;
  const auto may_be_in_tile = [&](const Expr& access) {
    return uses(access->operands[1], loop->variable) && may_fit_in_registers(*buffer_of(access));
  };
  if (std::ranges::any_of(find_all(all_expressions(stmt), Op::load), may_be_in_tile)) return stmt;
  return For{loop->variable, loop->begin, loop->end, LoopKind::serial, loop->body};
}

Stmt reworked(const Stmt& body, const Facts& facts, int tails) {
  const Stmt trimmed = simplify_statement(trim_loops(simplify_statement(body, facts)), facts);
  return rewrite_bottom_up(partition(trimmed, facts, tails), rolled_if_masked);
}

// Whether it holds a rolled loop that would be just the same in the steady iterations of `loop` and in the others.
bool has_common_loop(const Stmt& stmt, const For& loop, const Facts& facts) {
  const auto* inner = stmt.as<For>();
  if (inner && is_rolled(inner->kind)) return Wishes(loop, stmt, facts).conditions().empty();
  const auto has_one = [&](const Stmt& child) { return has_common_loop(child, loop, facts); };
  return !inner && !stmt.as<If>() && std::ranges::any_of(children_of(stmt), has_one);
}

Stmt steady_copy(const Stmt& stmt, const Wishes& wishes, int tails) {
  return partition(simplify_statement(stmt, wishes.steady_facts()), wishes.steady_facts(), tails);
}

// Tests in each iteration of `loop` whether it is a steady one, round those parts of its body that differ if so.
Stmt with_branches(const Stmt& part, const For& loop, const Facts& facts, int tails) {
  if (!part.as<For>() && has_common_loop(part, loop, facts)) {
    return map_children(part, [&](const Stmt& child) { return with_branches(child, loop, facts, tails); });
  }
  const Wishes wishes(loop, part, facts);
  if (wishes.conditions().empty()) return partition(part, facts, tails);
  const Expr is_steady = conjunction(wishes.conditions());
  return if_then(is_steady, steady_copy(part, wishes, tails), reworked(part, facts.assuming(!is_steady), tails + 1));
}

Stmt partition_loop(const For& loop, const Facts& facts, int tails) {
  const Facts inside = loop.inside(facts);
  if (!is_rolled(loop.kind) || tails >= most_nested_tails) return loop.around(partition(loop.body, inside, tails));
  const Wishes wishes(loop, loop.body, inside);
  if (wishes.conditions().empty()) return loop.around(partition(loop.body, inside, tails));

  Expr begin = loop.begin;
  Expr end = loop.end;
  bool has_range = loop.kind == LoopKind::serial && !begin->has_effect && !end->has_effect;
  for (const Expr& condition : wishes.conditions()) {
    const std::optional<Interval> range = solve_for(loop.variable, condition);
    has_range = has_range && range;
    if (range && range->min.defined()) begin = max(begin, range->min);
    if (range && range->max.defined()) end = min(end, range->max + 1);
  }
  const bool has_prologue = !begin.same_as(loop.begin);
  const bool has_epilogue = !end.same_as(loop.end);
  // A second copy of the guarded body pays only where a test in each iteration would show, or its guards would fold.
  const bool wants_two_edges = wishes.is_innermost() && (!wishes.has_vectors() || facts.simplify(begin).as_int());
  if (!has_range || (has_prologue && has_epilogue && !wants_two_edges) || has_common_loop(loop.body, loop, inside)) {
    return loop.around(with_branches(loop.body, loop, inside, tails));
  }
  const auto edge = [&](const Expr& from, const Expr& to) {
    const Stmt part = simplify_statement(for_loop(loop.variable, from, to, loop.kind, loop.body), facts);
    const auto* rolled = part.as<For>();
    if (!rolled || !rolled->variable.same_as(loop.variable)) return reworked(part, facts, tails + 1);
    return rolled->around(reworked(rolled->body, rolled->inside(facts), tails + 1));
  };
  return block({has_prologue ? edge(loop.begin, min(begin, loop.end)) : Stmt(),
                for_loop(loop.variable, facts.simplify(begin), facts.simplify(end), loop.kind,
                         steady_copy(loop.body, wishes, tails)),
                has_epilogue ? edge(max(begin, end), loop.end) : Stmt()});
}

Stmt partition(const Stmt& stmt, const Facts& facts, int tails) {
  if (const auto* loop = stmt.as<For>()) return partition_loop(*loop, facts, tails);
  if (const auto* branch = stmt.as<If>()) {
    return if_then(branch->condition, partition(branch->then, facts.assuming(branch->condition), tails),
                   partition(branch->otherwise, facts, tails));
  }
  return map_children(stmt, [&](const Stmt& child) { return partition(child, facts, tails); });
}

}  // namespace

Stmt partition_loops(const Stmt& root) { return partition(root, Facts(), 0); }

}  // namespace taut::detail
