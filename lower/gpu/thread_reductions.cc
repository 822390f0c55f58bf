// A reduction of which a loop is given to threads. Each thread has a state of its own. Warps merge theirs by shuffles,
// and the first thread merges what the warps leave in shared memory. With 64 threads:
//
//   threads for t: state[t] = 0
//   for o: threads for t: state[t] += a[64 * o + t]
//   threads for t: state[t] += shuffle_down(state[t], 16); and so on with 8, 4, 2 and 1
//   threads for t: if t % 32 == 0: partial[t / 32] = state[t]
//   threads for t: if t == 0: result = state[t] + partial[1]
//
// Threads of other rows may be in the same block. All of a warp must shuffle, so no guard stands round that.
#include <numeric>
#include <ranges>

#include "lower/gpu/nests.h"
#include "lower/states.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

class ThreadReduction {
 public:
  ThreadReduction(const Nest& nest, const StatementBuilder& builder)
      : nest_(nest), builder_(builder), first_(first_loop_with_states(nest)) {
    for (const Loop& loop : nest.loops | std::views::drop(first_)) {
      if (loop.kind != LoopKind::gpu_threads) {
        if (!loop.reduces()) (has_passed_threads_ ? inner_ : outer_).push_back(loop);
        continue;
      }
      has_passed_threads_ = true;
      thread_ = (thread_ * loop.extent) + loop.variable;
      threads_ *= loop.extent->payload;
      stride_ = loop.reduces() ? 1 : stride_ * loop.extent->payload;
      if (loop.reduces()) reducing_ = &loop;
    }
  }

  Stmt build() const {
    if (threads_ == 0) return lower_reduction(nest_, builder_);
    const int64_t sharers = reducing_->extent->payload;
    const int64_t group = stride_ == 1 ? std::gcd(sharers, warp_threads) : 1;
    const int64_t padded = group == 1 ? threads_ : (threads_ + warp_threads - 1) / warp_threads * warp_threads;
    std::vector<Loop> others = outer_;
    others.insert(others.end(), inner_.begin(), inner_.end());
    const States states = new_states(nest_, ".state", others, integer(padded));
    const States partials = new_states(nest_, ".partial", others, integer(threads_ / group));

    const Expr t = new_variable("thread");
    const Stmt start = in_threads(t, padded, Store{states.at(t), nest_.combiner.identity});
    const Stmt updates = builder_.loops(nest_, first_, nest_.loops.size(),
                                        update_states(nest_, states.at(thread_), builder_.values(nest_)));
    const Stmt shuffles = in_threads(t, padded, merge_in_groups(states.at(t), group));
    const Stmt share = in_threads(t, threads_, if_then(t % group == 0, Store{partials.at(t / group), states.at(t)}));

    const Expr next = new_variable("partial");
    const std::vector<Expr> own = states.at(thread_);
    const Stmt take_in = Store{own, merged_states(nest_, own, partials.at((thread_ / group) + (next * stride_)))};
    const Stmt finish = block({for_loop(next, integer(1), integer(sharers / group), LoopKind::serial, take_in),
                               builder_.write_results(nest_, nest_.combiner.results(own))});
    const auto has_results = [&](size_t k) {
      return k >= first_ && (!nest_.loops[k].reduces() || &nest_.loops[k] == reducing_);
    };
    std::vector<BufferRef> buffers = states.buffers;
    buffers.insert(buffers.end(), partials.buffers.begin(), partials.buffers.end());
    const Stmt all = block({start, updates, shuffles, group < sharers ? share : Stmt(),
                            builder_.some_loops(nest_, has_results, if_then(reducing_->variable == 0, finish))},
                           std::move(buffers));
    return builder_.loops(nest_, 0, first_, without_lanes(all));
  }

 private:
  // For each state of each of that many threads.
  Stmt in_threads(const Expr& thread, int64_t count, Stmt body) const {
    const auto wrap_in = [&](const std::vector<Loop>& loops) {
      for (const Loop& loop : std::views::reverse(loops)) {
        body = for_loop(loop.variable, integer(0), loop.extent, loop.kind, body);
      }
    };
    wrap_in(inner_);
    body = for_loop(thread, integer(0), integer(count), LoopKind::gpu_threads, body);
    wrap_in(outer_);
    return body;
  }

  // Leaves the state of each group of neighbours in the first of them.
  Stmt merge_in_groups(const std::vector<Expr>& own, int64_t group) const {
    const States received = new_states(nest_, ".received", nest_.loops.size());
    std::vector<Stmt> steps;
    for (int64_t distance = group / 2; distance > 0; distance /= 2) {
      for (size_t k = 0; k < own.size(); ++k) {
        steps.emplace_back(WarpCall{WarpCall::Kind::shuffle_down, {received.at()[k]}, {own[k], integer(distance)}});
      }
      steps.emplace_back(Store{own, merged_states(nest_, own, received.at())});
    }
    return block(std::move(steps), received.buffers);
  }

  // Lanes would each need a state. Unrolled they take turns, and their loads are joined all the same.
  Stmt without_lanes(const Stmt& root) const {
    return rewrite_bottom_up(root, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      const bool is_lanes =
          loop && loop->kind == LoopKind::vectorized && loop->variable.same_as(nest_.loops.back().variable);
      return is_lanes ? For{loop->variable, loop->begin, loop->end, LoopKind::unrolled, loop->body} : stmt;
    });
  }

  const Nest& nest_;
  const StatementBuilder& builder_;
  size_t first_;
  std::vector<Loop> outer_, inner_;  // The other loops that have states, outside and inside the first one of threads.
  bool has_passed_threads_ = false;
  Expr thread_ = integer(0);  // Its number, over the nest's loops.
  int64_t threads_ = 1;
  int64_t stride_ = 1;  // Between the threads that share a result.
  const Loop* reducing_ = nullptr;
};

}  // namespace

size_t first_loop_with_states(const Nest& nest) {
  const auto has_states = [](const Loop& loop) {
    return loop.reduces() || loop.kind == LoopKind::gpu_threads || loop.kind == LoopKind::vectorized;
  };
  return std::ranges::find_if(nest.loops, has_states) - nest.loops.begin();
}

Stmt lower_across_threads(const Nest& nest, const StatementBuilder& builder) {
  return ThreadReduction(nest, builder).build();
}

}  // namespace taut::detail
