// Writes a nest that reduces as statements. Its states live in up to two places.
//
// The tile serves the innermost reduction loops, inside which all other loops are unrolled or vectorized. Its offsets
// become constants, so LLVM keeps it in registers. The outer states serve any reduction loops further out, and are the
// stage's own buffer where that can hold them. With k split, and the loops ko, i, ki, j:
//
//   for i: vectorized for j: C[i, j] = 0                        the outer states start from the identity
//   for ko: for i:
//     vectorized for j: tile[j] = C[i, j]
//     for ki: vectorized for j: tile[j] += A[i, k] * B[k, j]
//     vectorized for j: C[i, j] = tile[j]
//
// If the vectorized loop is one that reduces, each lane has a state of its own, and they are merged at the end.
#include <ranges>

#include "lower/edge_tiles.h"
#include "lower/narrow_products.h"
#include "lower/state_invariants.h"
#include "lower/statements.h"
#include "lower/states.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

class ReductionBuilder {
 public:
  ReductionBuilder(const Nest& nest, const StatementBuilder& builder)
      : nest_(nest), loops_(nest.loops), combiner_(nest.combiner), builder_(builder), stage_(*nest.realization->stage) {
    // An rfactor may leave no reduction loop, and lanes need a state each even then.
    const auto needs_states = [](const Loop& loop) { return loop.reduces() || loop.kind == LoopKind::vectorized; };
    first_ = std::ranges::find_if(loops_, needs_states) - loops_.begin();
    first_ = std::min(first_, tensorized_.value_or(first_));
    has_lanes_ = !loops_.empty() && loops_.back().reduces() && loops_.back().kind == LoopKind::vectorized;
  }

  Stmt build() const {
    if (tensorized_) return builder_.loops(nest_, 0, first_, with_outer_states(*tensorized_));
    const size_t tile = tile_start();
    return builder_.loops(nest_, 0, first_, tile == first_ ? with_tile(tile, {}) : with_outer_states(tile));
  }

 private:
  // The position of the tile's outermost loop, or one past the last loop if there is no tile.
  size_t tile_start() const {
    // Lanes that must be merged in order are merged after each vector.
    if (has_lanes_ && combiner_.algebra != Algebra::commutative) return loops_.size() - 1;
    size_t start = loops_.size();
    for (size_t k = loops_.size(); k > first_; --k) {
      const Loop& loop = loops_[k - 1];
      if (!loop.reduces() && is_rolled(loop.kind) && loop.extent.as_int() != 1) break;
      if (loop.reduces() || k - 1 == first_) start = k - 1;
    }
    return start;
  }

  Stmt write_results(const std::vector<Expr>& state) const {
    return builder_.write_results(nest_, combiner_.results(state));
  }

  // into = a combined with b, where both are states.
  Stmt merge(const std::vector<Expr>& into, const std::vector<Expr>& a, const std::vector<Expr>& b) const {
    return Store{into, merged_states(nest_, a, b)};
  }

  Stmt inner_loops(size_t from, const std::vector<Expr>& outer) const {
    if (tensorized_) return builder_.intrinsic_call(nest_, from, outer[0]);
    return from == loops_.size() ? update_states(nest_, outer, builder_.values(nest_)) : with_tile(from, outer);
  }

  Stmt with_outer_states(size_t tile) const {
    // A shifted tail visits some elements twice, and each visit must start afresh.
    const bool is_in_place =
        same(combiner_.finish, combiner_.state) && !shifts_tails(stage_) && !stage_.storage.streamed;
    const States own = is_in_place ? States{} : new_states(nest_, ".state", first_);
    const std::vector<Expr> outer = is_in_place ? builder_.elements(nest_) : own.at();
    const Stmt start = block({Store{outer, combiner_.identity}, is_in_place ? builder_.count(nest_) : Stmt()});
    return block(
        {builder_.spatial_loops(nest_, first_, start), builder_.loops(nest_, first_, tile, inner_loops(tile, outer)),
         is_in_place ? Stmt() : builder_.spatial_loops(nest_, first_, write_results(outer))},
        own.buffers);
  }

  // With no outer states, the tile starts from the identity and ends in the results.
  Stmt with_tile(size_t from, const std::vector<Expr>& outer) const {
    const int64_t group = lanes_per_state();
    const int64_t lanes = has_lanes_ ? std::max<int64_t>(loops_.back().extent->payload / group, 1) : 1;
    const States tile = new_states(nest_, ".tile", from, integer(lanes));
    const Expr lane = has_lanes_ ? loops_.back().variable : integer(0);
    const bool starts_afresh = outer.empty() || has_lanes_;
    Stmt start = Store{tile.at(lane), starts_afresh ? combiner_.identity : outer};
    Stmt finish = outer.empty() ? write_results(tile.at()) : Stmt(Store{outer, tile.at()});
    if (has_lanes_) {
      start = for_loop(lane, integer(0), integer(lanes), LoopKind::vectorized, start);
      finish = block({merge_lanes(tile, lanes), outer.empty() ? finish : merge(outer, outer, tile.at())});
    }
    std::vector<Expr> next = builder_.values(nest_);
    if (starts_afresh) next = fold_by_invariants(nest_, from, next);
    std::vector<Expr> tile_variables, element_guards;
    for (const Loop& loop : loops_ | std::views::drop(from)) {
      if (!loop.reduces()) tile_variables.push_back(loop.variable);
    }
    for (const Guard& guard : nest_.guards) {
      if (!guard.reduces) std::ranges::copy(conjuncts(guard.condition), std::back_inserter(element_guards));
    }
    const Stmt updates = builder_.loops(nest_, from, loops_.size(), update_states(nest_, tile.at(lane / group), next));
    const Stmt work = block({builder_.spatial_loops(nest_, from, start), split_lanes(updates, lane, group)});
    // The sums of a GPU stay in registers only if each has a fixed place.
    const bool keeps_guards = builder_.target().device != Device::cpu;
    return block({keeps_guards ? work : without_tail_guards(work, tile_variables, element_guards),
                  builder_.spatial_loops(nest_, from, finish)},
                 tile.buffers);
  }

  // Neighbouring lanes share a state where one instruction adds up their products.
  int64_t lanes_per_state() const {
    if (!has_lanes_ || combiner_.algebra != Algebra::commutative || combiner_.state.size() > 1) return 1;
    const int64_t group = dot_group_size(builder_.values(nest_)[0], builder_.target().instructions);
    const int64_t lanes = loops_.back().extent->payload;
    return lanes > group && lanes % group == 0 ? group : 1;
  }

  // Leaves the state of all the lanes in the first: by halves if the order is free, and else one by one.
  Stmt merge_lanes(const States& tile, int64_t lanes) const {
    const Expr lane = new_variable("lane");
    if (combiner_.algebra != Algebra::commutative) {
      return for_loop(lane, integer(1), integer(lanes), LoopKind::serial, merge(tile.at(), tile.at(), tile.at(lane)));
    }
    std::vector<Stmt> halvings;
    for (int64_t left = lanes; left > 1; left -= left / 2) {
      const Stmt step = merge(tile.at(lane), tile.at(lane), tile.at(lane + (left - (left / 2))));
      halvings.push_back(for_loop(lane, integer(0), integer(left / 2), LoopKind::vectorized, step));
    }
    return block(std::move(halvings));
  }

  const Nest& nest_;
  const std::vector<Loop>& loops_;
  const Combiner& combiner_;
  const StatementBuilder& builder_;
  const StageData& stage_;
  std::optional<size_t> tensorized_ = tensorized_loop(nest_);  // The call of an intrinsic then stands for the tile.
  size_t first_;    // The position of the outermost loop that reduces or is vectorized.
  bool has_lanes_;  // The vectorized loop reduces, so each lane has a state of its own.
};

}  // namespace

Stmt lower_reduction(const Nest& nest, const StatementBuilder& builder) {
  return ReductionBuilder(nest, builder).build();
}

}  // namespace taut::detail
