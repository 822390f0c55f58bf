// Puts a hint before each load of the named buffers. With a distance of 4 along i:
//
//   for i: b[i] = a[rows[i]]        becomes        for i: prefetch a[rows[min(i + 4, n - 1)]]
//                                                         b[i] = a[rows[i]]
//
// Where an inner loop reads one run of memory again and again, as the strips of a product read a panel, the hints for
// the next run are spread over all those passes. In one pass they would come faster than memory can answer.
//
// The hint may point anywhere, but a load that its address needs is clamped into its buffer.
#include "lower/prefetch.h"

#include <unordered_set>

#include "runtime/array.h"
#include "runtime/limits.h"
#include "te/arith/facts.h"

namespace taut::detail {
namespace {

constexpr int64_t most_unrolled_hints = 8;

// The same offset, but safe in any iteration, also past the last: an index is read from the nearest place in its
// buffer.
Expr harmless(const Expr& offset) {
  const auto rule = [](const Expr& original, const Expr& e) {
    if (is_arithmetic(e) && e->has_data) return wrapping(e);
    if (e->op != original->op || !is_effect(e->op)) return e;
    if (e->op == Op::check) return boolean(true);
    const Expr& elements = buffer_of(e)->elements;
    return load(buffer_of(e), max(min(offset_of(e), elements - 1), 0), 0 < elements);
  };
  return Rewriter{rule, [](const Expr& e) { return !e->has_effect; }}(offset);
}

class Prefetcher {
 public:
  Prefetcher(const Stmt& body, const Expr& variable, int64_t distance, const std::vector<BufferRef>& buffers)
      : variable_(variable), distance_(distance), buffers_(buffers) {
    visit(body, [&](const Stmt& stmt) {
      if (const auto* list = stmt.as<Block>()) inner_.insert(list->buffers.begin(), list->buffers.end());
    });
  }

  Stmt with_prefetches(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    const For* lanes = loop && loop->kind == LoopKind::vectorized ? loop : nullptr;
    if (!lanes && !stmt.as<Store>()) {
      const bool is_rolled = loop && loop->kind == LoopKind::serial && loop->end.as_int() != 1;
      if (is_rolled) around_.push_back(loop);
      Stmt result = map_children(stmt, [&](const Stmt& child) { return with_prefetches(child); });
      if (is_rolled) around_.pop_back();
      return result;
    }
    std::vector<Stmt> statements;
    for (const Expr& access : find_all(all_expressions(stmt), Op::load)) {
      if (can_look_ahead(access)) statements.push_back(prefetch(access, lanes, effects_of(stmt).writes));
    }
    statements.push_back(stmt);
    return block(std::move(statements));
  }

 private:
  // What lives inside the loop says nothing of a later iteration.
  bool can_look_ahead(const Expr& access) const {
    const Expr& offset = offset_of(access);
    const auto is_inner = [&](const Expr& e) { return inner_.contains(buffer_of(e)); };
    return std::ranges::count(buffers_, buffer_of(access)) > 0 && !is_inner(access) && uses(offset, variable_) &&
           !offset->has_call && std::ranges::none_of(find_all({offset}, Op::load), is_inner);
  }

  // One for each cache line that the lanes touch.
  Stmt prefetch(const Expr& access, const For* lanes, const std::vector<BufferRef>& written) const {
    const BufferRef buffer = buffer_of(access);
    const bool is_written = std::ranges::count(written, buffer) > 0;
    const Expr offset = harmless(substitute(offset_of(access), {{variable_, variable_ + distance_}}));
    if (!lanes) return Prefetch{buffer, offset, is_written};
    if (const std::optional<Expr> spread = spread_over_passes(offset, *lanes)) {
      return Prefetch{buffer, *spread, is_written};
    }
    const Sum moving = Sum::of(Facts().simplify(offset_of(access))).partition({lanes->variable}).first;
    // The lanes from one line to the next: all if they do not move, and one if it is not known how they do.
    int64_t step = moving.terms.empty() ? max_tensor_elements : 1;
    if (moving.terms.size() == 1 && moving.terms[0].atom.same_as(lanes->variable)) {
      step = std::max<int64_t>(cache_line_bytes / byte_size(buffer->type) / std::abs(moving.terms[0].coefficient), 1);
    }
    const Expr line = new_variable("line");
    const int64_t lines = (lanes->end->payload + step - 1) / step;
    return for_loop(line, integer(0), integer(lines),
                    lines <= most_unrolled_hints ? LoopKind::unrolled : LoopKind::serial,
                    Prefetch{buffer, substitute(offset, {{lanes->variable, line * step}}), is_written});
  }

  // If the innermost loop goes through a dense run, and a loop round it repeats that: a place further on at each step
  // of each pass.
  std::optional<Expr> spread_over_passes(const Expr& offset, const For& lanes) const {
    const Sum sum = Sum::of(Facts().binding(lanes.variable, lanes.begin, lanes.end).simplify_around_effects(offset));
    const auto repeats = [&](const For* loop) { return !uses(sum.expr(), loop->variable) && loop->end.as_int() > 1; };
    const auto passes = std::ranges::find_if(around_.rbegin(), around_.rend(), repeats);
    if (passes == around_.rend() || passes == around_.rbegin()) return {};
    const For &steps = *around_.back(), &pass = **passes;
    const int64_t width = lanes.end->payload;
    const bool is_run = sum.coefficient_of(lanes.variable) == 1 && sum.coefficient_of(steps.variable) == width;
    if (!is_run || !is_over_sizes(steps.end)) return {};
    const Expr start = substitute(offset, {{lanes.variable, integer(0)}, {steps.variable, integer(0)}});
    return start +
           (((pass.variable * steps.end) + steps.variable) * ((width + pass.end->payload - 1) / pass.end->payload));
  }

  std::vector<const For*> around_;  // The serial loops round the present statement.
  const Expr& variable_;
  int64_t distance_;
  const std::vector<BufferRef>& buffers_;
  std::unordered_set<BufferRef> inner_;
};

}  // namespace

Stmt add_prefetches(const Stmt& body, const Expr& variable, int64_t distance, const std::vector<BufferRef>& buffers) {
  return Prefetcher(body, variable, distance, buffers).with_prefetches(body);
}

}  // namespace taut::detail
