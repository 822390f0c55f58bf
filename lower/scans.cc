// Writes the nest of a scan as statements. It is a reduction that writes its result after every step:
//
//   for i:  state = 0
//           for t:  state = state + x[i, t];  y[i, t] = state
//
// If the scan's own axis is vectorized, the lanes scan their values among themselves by doubling, and the state of the
// vectors before them comes in last. So only one operation of each vector waits for the one before:
//
//   v[l] = x[t + l];   v[l] += v[l - 1];   v[l] += v[l - 2];   y[t + l] = state + v[l];   state += v[3]
//
// If it is parallel, the threads first reduce their blocks. A short serial scan of those totals gives each block the
// state to start from, and the threads then scan their blocks.
#include "lower/statements.h"
#include "lower/states.h"

namespace taut::detail {
namespace {

class ScanBuilder {
 public:
  ScanBuilder(const Nest& nest, const StatementBuilder& builder)
      : nest_(nest),
        builder_(builder),
        first_(std::ranges::find_if(nest.loops, &Loop::reduces) - nest.loops.begin()),
        states_(new_states(nest, ".state", first_)) {}

  Stmt build() const {
    const bool is_parallel = is_threaded(nest_.loops[first_].kind);
    return builder_.loops(nest_, 0, first_, is_parallel ? in_blocks() : from(builder_.initial_state(nest_), first_));
  }

 private:
  enum class Results : uint8_t { written, not_needed };

  // Sets the state of each of the scans that run side by side.
  Stmt set_all(const std::vector<Expr>& places, const std::vector<Expr>& values) const {
    return builder_.spatial_loops(nest_, first_, Store{places, values});
  }

  Stmt write_results(const std::vector<Expr>& state) const {
    return builder_.write_results(nest_, nest_.combiner.results(state));
  }

  // Runs the loops from `depth` inwards, starting from this state.
  Stmt from(const std::vector<Expr>& start, size_t depth, Results results = Results::written,
            const Stmt& then = {}) const {
    const size_t all = nest_.loops.size();
    const bool has_lanes = nest_.loops.back().reduces() && nest_.loops.back().kind == LoopKind::vectorized;
    const Stmt steps = has_lanes ? builder_.loops(nest_, depth, all - 1, vector_step(results))
                                 : builder_.loops(nest_, depth, all, step(results));
    return block({set_all(states_.at(), start), steps, then}, states_.buffers);
  }

  Stmt step(Results results) const {
    return block({update_states(nest_, states_.at(), builder_.values(nest_)),
                  results == Results::written ? write_results(states_.at()) : Stmt()});
  }

  // The state of the lane that many further back, or the identity where there is none.
  std::vector<Expr> earlier(const States& round, const Expr& lane, int64_t back) const {
    std::vector<Expr> state = round.at(lane - back);
    for (size_t k = 0; k < state.size(); ++k) {
      state[k] = select(back <= lane, with_guard(state[k], back <= lane), nest_.combiner.identity[k]);
    }
    return state;
  }

  // Each round has buffers of its own, which LLVM turns into registers and shuffles.
  Stmt vector_step(Results results) const {
    const size_t all = nest_.loops.size();
    const Expr& lane = nest_.loops.back().variable;
    const int64_t lanes = std::max<int64_t>(nest_.loops.back().extent->payload, 1);
    const auto in_all_lanes = [&](const Stmt& stmt) {
      return for_loop(lane, integer(0), integer(lanes), LoopKind::vectorized, stmt);
    };
    std::vector<Stmt> statements;
    std::vector<BufferRef> buffers;
    const auto new_round = [&] {
      States round = new_states(nest_, ".lanes", all, integer(lanes));
      std::ranges::copy(round.buffers, std::back_inserter(buffers));
      return round;
    };

    // A lane past the end keeps the identity.
    States round = new_round();
    statements.push_back(in_all_lanes(Store{round.at(lane), nest_.combiner.identity}));
    statements.push_back(
        builder_.loops(nest_, all - 1, all, update_states(nest_, round.at(lane), builder_.values(nest_))));
    for (int64_t back = 1; back < lanes; back *= 2) {
      const States before = std::exchange(round, new_round());
      statements.push_back(
          in_all_lanes(Store{round.at(lane), merged_states(nest_, earlier(before, lane, back), before.at(lane))}));
    }
    if (results == Results::written) {
      statements.push_back(
          builder_.loops(nest_, all - 1, all, write_results(merged_states(nest_, states_.at(), round.at(lane)))));
    }
    statements.emplace_back(Store{states_.at(), merged_states(nest_, states_.at(), round.at(integer(lanes - 1)))});
    return block(std::move(statements), std::move(buffers));
  }

  // carries[b] becomes the state at the start of block b. A block that its guard skips leaves the identity.
  Stmt in_blocks() const {
    const Expr& b = nest_.loops[first_].variable;
    const Expr& blocks = nest_.loops[first_].extent;
    const States carries = new_states(nest_, ".carries", first_, max(blocks, 0) + 1);
    const auto in_turn = [&](const Stmt& stmt) { return for_loop(b, integer(0), blocks, LoopKind::serial, stmt); };
    const auto on_threads = [&](const Stmt& stmt) { return builder_.loops(nest_, first_, first_ + 1, stmt); };
    const std::vector<Expr>& identity = nest_.combiner.identity;
    return block({set_all(carries.at(), builder_.initial_state(nest_)),  //
                  in_turn(set_all(carries.at(b + 1), identity)),
                  on_threads(from(identity, first_ + 1, Results::not_needed, set_all(carries.at(b + 1), states_.at()))),
                  in_turn(set_all(carries.at(b + 1), merged_states(nest_, carries.at(b), carries.at(b + 1)))),
                  on_threads(from(carries.at(b), first_ + 1))},
                 carries.buffers);
  }

  const Nest& nest_;
  const StatementBuilder& builder_;
  size_t first_;  // The position of the outermost loop along the scan's axis.
  States states_;
};

}  // namespace

Stmt lower_scan(const Nest& nest, const StatementBuilder& builder) { return ScanBuilder(nest, builder).build(); }

}  // namespace taut::detail
