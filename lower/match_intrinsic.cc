// Proves that the innermost loops of a nest do what an intrinsic's definition says. The definition goes through bound
// inference too, so both are in the same normal form. Their loops pair up in order, and then their values node by node:
//
//   the intrinsic:   for i, j, k:  state + a(i, k) * b(k, j)
//   the nest:        for y, x, r:  state + B[r * 50 + o * 16 + x] * A[y * 70 + r]
//
// A read matches a load whose offset is linear in the read's indices, which gives its window: `a` lies at A + 0 with
// strides 70, 1, and `b` at B + o * 16 with strides 50, 1. The operands of + and * are tried both ways round.
#include "lower/match_intrinsic.h"

#include <fmt/ranges.h>

#include <ranges>

#include "schedule/accelerator_primitives.h"
#include "schedule/intrinsic.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

// Which of two floats `min` and `max` give depends on their order, where those are zeros.
bool first_operands_commute(const Expr& e) {
  if (e->op == Op::min || e->op == Op::max) return !is_float(e->type);
  return e->op == Op::add || e->op == Op::mul || e->op == Op::fma || e->op == Op::eq || e->op == Op::ne;
}

// Whether two nodes do the same to their operands. That arithmetic may wrap changes no value.
bool is_same_operation(const Expr& a, const Expr& b) {
  if (a->op != b->op || a->type != b->type || a->operands.size() != b->operands.size()) return false;
  if (a->op == Op::call) return a->symbol->name == b->symbol->name;
  return a->symbol == b->symbol && (a->payload == b->payload || is_polynomial(a->op));
}

std::string loops_text(const std::vector<const Loop*>& loops) {
  std::vector<std::string> parts;
  for (const Loop* loop : loops) parts.push_back(fmt::format("{} < {}", loop->variable, loop->extent));
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

class IntrinsicMatcher {
 public:
  IntrinsicMatcher(const Nest& nest, size_t first, const BufferMap& buffers)
      : nest_(nest),
        first_(first),
        buffers_(buffers),
        stage_(*nest.realization->stage),
        intrinsic_(*stage_.tensorized->value.intrinsic.shared()),
        bounds_(infer_bound(Schedule({intrinsic_.definition}))),
        pattern_(bounds_->realized.at(intrinsic_.definition.shared().get())[0]->nests[0]) {}

  IntrinsicMatch run(const Expr& target) && {
    check_kinds_agree();
    const std::optional<LoopBox> box = box_of(nest_, first_, buffers_);
    if (!box) {
      refuse_tensorize(stage_, "the points that those loops visit are not a rectangle",
                       "make each loop of the tile from one axis, whose range does not depend on the others");
    }
    match_.box = *box;
    pair_loops(false);
    pair_loops(true);
    if (nest_.kind == Nest::Kind::reduction) renamed_[pattern_.combiner.state[0]] = nest_.combiner.state[0];

    for (const Tensor& input : intrinsic_.inputs) match_.inputs.push_back({input.shape()});
    const auto is_unread = [](const IntrinsicMatch::Operand& input) { return input.uses.empty(); };
    if (!matches(pattern_.values[0], nest_.values[0]) || std::ranges::any_of(match_.inputs, is_unread)) refuse_values();
    match_.output.shape = intrinsic_.definition.shape();
    if (!add_use(match_.output, pattern_.indices, target)) {
      refuse_tensorize(stage_, "the elements of a tile do not lie at even strides", "tensorize a cache_write of it");
    }
    return std::move(match_);
  }

 private:
  void check_kinds_agree() const {
    const auto kind_of = [](const Nest& nest) {
      if (nest.values.size() != 1) return fmt::format("has {} values for each element", nest.values.size());
      return fmt::format("{} {}", nest.kind == Nest::Kind::map ? "gives values of" : "reduces into",
                         nest.values[0]->type);
    };
    if (kind_of(nest_) == kind_of(pattern_)) return;
    refuse_tensorize(stage_,
                     fmt::format("the intrinsic {}, but {} {}", kind_of(pattern_), stage_.name(), kind_of(nest_)),
                     "use an intrinsic whose definition is one tile of the stage's");
  }

  static std::vector<const Loop*> loops_of(const Nest& nest, size_t first, bool reduces) {
    std::vector<const Loop*> loops;
    for (const Loop& loop : nest.loops | std::views::drop(first)) {
      if (loop.reduces() == reduces) loops.push_back(&loop);
    }
    return loops;
  }

  // A loop may be shorter than the intrinsic's because its axis is, but not because it was split by less.
  bool fits(const Loop& loop, int64_t extent) const {
    const auto is_cut_short = [&](const Relation& relation) {
      const auto* split = std::get_if<Split>(&relation);
      return split && split->inner.same_as(loop.axis) && split->by == Split::By::factor && split->count < extent;
    };
    return nest_.facts[first_].proves(loop.extent <= extent) && std::ranges::none_of(stage_.relations, is_cut_short);
  }

  // Loops of one iteration need no partner.
  void pair_loops(bool reduces) {
    const auto runs_once = [](const Loop* loop) { return loop->extent.as_int() == 1; };
    std::vector<const Loop*> wanted = loops_of(pattern_, 0, reduces), found = loops_of(nest_, first_, reduces);
    for (const Loop* loop : found) {
      if (runs_once(loop)) at_zero_[loop->variable] = integer(0);
    }
    for (const Loop* loop : wanted) renamed_[loop->variable] = integer(0);
    std::erase_if(wanted, runs_once);
    while (found.size() > wanted.size() && std::ranges::any_of(found, runs_once)) {
      found.erase(std::ranges::find_if(found, runs_once));
    }
    const auto is_partner = [&](const Loop* own, const Loop* other) { return fits(*own, other->extent->payload); };
    if (!std::ranges::equal(found, wanted, is_partner)) {
      refuse_tensorize(stage_,
                       fmt::format("the intrinsic's {} loops are {}, but the tile's are {}",
                                   reduces ? "reduction" : "spatial", loops_text(wanted), loops_text(found)),
                       "split the loops by the intrinsic's extents, and reorder the inner ones to be innermost");
    }
    for (size_t k = 0; k < wanted.size(); ++k) {
      const Expr& variable = found[k]->variable;
      renamed_[wanted[k]->variable] = runs_once(found[k]) ? integer(0) : variable;
      match_.loops.push_back(
          {wanted[k]->axis, wanted[k]->extent->payload,
           match_.box.sides[std::ranges::find_if(nest_.loops, [&](const Loop& loop) { return &loop == found[k]; }) -
                            nest_.loops.begin() - first_]});
    }
  }

  // The stride of an axis shows along a loop that moves its index alone.
  Expr stride_along(const std::vector<Expr>& indices, size_t axis, const Expr& offset) const {
    for (const Expr& variable : match_.box.variables()) {
      const int64_t step = Sum::of(indices[axis]).coefficient_of(variable);
      const auto moves = [&](const Expr& index) { return uses(index, variable); };
      if (step == 0 || std::ranges::count_if(indices, moves) > 1) continue;
      const Expr stride = match_.box.stride_of(offset, variable);
      if (stride.defined()) return Facts().simplify(stride / step);
    }
    return integer(0);
  }

  // False unless one window holds this use and all the earlier ones.
  bool add_use(IntrinsicMatch::Operand& operand, std::vector<Expr> indices, const Expr& access) const {
    indices = Facts().simplify(substitution(renamed_)(indices));
    const Expr offset = substitute(nest_.facts.back().simplify(offset_of(access)), at_zero_);
    StridedWindow window{buffer_of(access), {}, operand.shape, operand.window.strides};
    Sum origin = Sum::of(offset);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      if (operand.uses.empty()) window.strides.push_back(stride_along(indices, axis, offset));
      origin = origin - (Sum::of(window.strides[axis]) * Sum::of(indices[axis]));
    }
    if (origin.overflowed) return false;
    window.offset = origin.expr();
    const bool agrees = operand.uses.empty() ||
                        (window.buffer == operand.window.buffer && window.offset.same_as(operand.window.offset));
    if (!agrees || uses_any(window.offset, match_.box.variables())) return false;
    operand.uses.push_back({indices, load(window.buffer, offset)});
    operand.window = std::move(window);
    return true;
  }

  bool matches_read(const Expr& wanted, const Expr& found) {
    if (found->op != Op::read || found->type != wanted->type) return false;
    const Expr access = buffers_.in_body(nest_, {found})[0];
    if (access->op != Op::load || !is_true(guard_of(access)) || !is_true(guard_of(wanted))) return false;
    const auto input =
        std::ranges::find_if(intrinsic_.inputs, [&](const Tensor& t) { return t.same_as(tensor_of(wanted)); });
    return add_use(match_.inputs[input - intrinsic_.inputs.begin()], indices_of(wanted), access);
  }

  // What a failed attempt has bound is undone.
  bool matches_in_order(const std::vector<Expr>& wanted, const std::vector<Expr>& found) {
    const std::vector<IntrinsicMatch::Operand> inputs = match_.inputs;
    const ExprMap matched = matched_;
    if (std::ranges::equal(wanted, found, [&](const Expr& a, const Expr& b) { return matches(a, b); })) return true;
    match_.inputs = inputs;
    matched_ = matched;
    return false;
  }

  bool matches_operands(const Expr& wanted, const Expr& found) {
    std::vector<Expr> operands = found->operands;
    if (matches_in_order(wanted->operands, operands)) return true;
    if (!first_operands_commute(wanted)) return false;
    std::swap(operands[0], operands[1]);
    return matches_in_order(wanted->operands, operands);
  }

  bool matches(const Expr& wanted, const Expr& found) {
    if (const auto known = matched_.find(wanted); known != matched_.end() && known->second.same_as(found)) return true;
    if (--steps_left_ < 0) return false;
    const bool looks_inside = wanted->has_data && wanted->op != Op::read && is_same_operation(wanted, found);
    const bool is_equal = looks_inside             ? matches_operands(wanted, found)
                          : wanted->op == Op::read ? matches_read(wanted, found)
                                                   : matches_without_reads(wanted, found);
    if (is_equal) {
      matched_[wanted] = found;
    } else if (!looks_inside && (!difference_ || matched_.size() > difference_->progress)) {
      difference_ = {wanted, found, matched_.size()};
    }
    return is_equal;
  }

  bool matches_without_reads(const Expr& wanted, const Expr& found) const {
    const Facts& facts = nest_.facts.back();
    return !wanted->has_effect && facts.simplify(substitute(wanted, renamed_)).same_as(facts.simplify(found));
  }

  // Shows the difference of the attempt that got furthest.
  [[noreturn]] void refuse_values() const {
    const Difference difference = difference_.value_or(Difference{pattern_.values[0], nest_.values[0], 0});
    const bool are_reads = difference.wanted->op == Op::read && difference.found->op == Op::read &&
                           difference.wanted->type == difference.found->type;
    refuse_tensorize(stage_,
                     fmt::format("where the intrinsic has {} of {}, {} has {} of {}", difference.wanted,
                                 difference.wanted->type, stage_.name(), difference.found, difference.found->type),
                     are_reads
                         ? "a tile must read each input at even strides, as the intrinsic does, and under no condition"
                         : "use an intrinsic whose definition is one tile of the stage's",
                     fmt::format("the intrinsic: {}\n  the stage: {}", pattern_.values[0], nest_.values[0]));
  }

  struct Difference {
    Expr wanted, found;
    size_t progress;
  };

  const Nest& nest_;
  size_t first_;
  const BufferMap& buffers_;
  const StageData& stage_;
  const IntrinsicData& intrinsic_;
  Bounds bounds_;
  const Nest& pattern_;
  IntrinsicMatch match_;
  ExprMap renamed_;  // The nest's variable for each of the pattern's.
  ExprMap at_zero_;  // The nest's loops of one iteration.
  ExprMap matched_;
  std::optional<Difference> difference_;
  int steps_left_ = 100'000;  // Trying both orders could take exponential time.
};

}  // namespace

IntrinsicMatch match_intrinsic(const Nest& nest, size_t first, const Expr& target, const BufferMap& buffers) {
  return IntrinsicMatcher(nest, first, buffers).run(target);
}

}  // namespace taut::detail
