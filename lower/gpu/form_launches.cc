// Gives each launch one loop over its blocks, and each stage in it one loop over threads:
//
//   blocks for y in 0..4: blocks for x in 0..8:                   blocks for b in 0..32:
//     threads for i in 0..64: s[i] = ...                            threads for t in 0..64: s[t] = ...
//     total = s[0] + s[1]                           becomes         threads for t in 0..1: total = s[0] + s[1]
//     threads for j in 0..2: threads for i in 0..32:                threads for t in 0..64:
//       c[y, x, j, i] = ...                                           c[b / 8, b % 8, t / 32, t % 32] = ...
//
// So the stages of a block may each arrange its threads in their own way. What has no such loop gets one thread.
#include <ranges>

#include "lower/gpu/nests.h"
#include "lower/gpu/passes.h"

namespace taut::detail {
namespace {

// Nested loops as one. Whatever stood between them is now inside all of them.
class FusedLoops {
 public:
  // `has_more` says whether a statement holds one of the loops, and `is_one` whether it is one.
  FusedLoops(const Stmt& nest, const auto& has_more, const auto& is_one) : body_(take(nest, has_more, is_one)) {}

  Expr extent() const {
    Expr count = integer(1);
    for (const For& loop : loops_) count = count * max(loop.end, 0);
    return count;
  }

  // The body for the iteration of that number.
  Stmt at(const Expr& iteration) const {
    ExprMap values;
    Expr rest = iteration;
    for (const For& loop : std::views::reverse(loops_)) {
      values[loop.variable] = &loop == loops_.data() ? rest : rest % loop.end;
      rest = rest / loop.end;
    }
    return rewrite_expressions(body_, substitution(std::move(values)));
  }

 private:
  Stmt take(const Stmt& stmt, const auto& has_more, const auto& is_one) {
    if (!has_more(stmt)) return stmt;
    if (const auto* loop = stmt.as<For>(); loop && is_one(*loop)) {
      loops_.push_back(*loop);
      return take(loop->body, has_more, is_one);
    }
    if (stmt.as<Block>()) internal_error("a stage stands between the loops of a GPU");
    return map_children(stmt, [&](const Stmt& child) { return take(child, has_more, is_one); });
  }

  std::vector<For> loops_;
  Stmt body_;
};

bool has_blocks(const Stmt& stmt) { return effects_of(stmt).has_gpu_blocks; }
bool has_threads(const Stmt& stmt) { return effects_of(stmt).has_gpu_threads; }

// If there is no loop of that kind, this gives one of a single iteration.
For fused(const Stmt& nest, LoopKind kind) {
  const bool is_blocks = kind == LoopKind::gpu_blocks;
  const FusedLoops loops(nest, is_blocks ? has_blocks : has_threads,
                         [&](const For& loop) { return loop.kind == kind; });
  const Expr variable = new_variable(is_blocks ? "block" : "thread");
  return {variable, integer(0), loops.extent(), kind, loops.at(variable)};
}

bool is_loop_of(const Stmt& stmt, LoopKind kind) { return stmt.as<For>() && stmt.as<For>()->kind == kind; }

Stmt in_block(const Stmt& stmt) {
  const bool is_for_all = has_threads(stmt) || effects_of(stmt).meets_threads;
  if (is_for_all && !is_loop_of(stmt, LoopKind::gpu_threads)) return map_children(stmt, in_block);
  return folded(fused(stmt, LoopKind::gpu_threads));
}

// The stages of a recurrence at root are like stages at root.
bool is_for_host(const Stmt& stmt) {
  if (stmt.as<For>()) return has_blocks(stmt);
  return stmt.as<Rounds>() || std::ranges::any_of(children_of(stmt), is_for_host);
}

}  // namespace

Stmt form_launches(const Stmt& root) {
  if (root.as<Produce>() || (is_for_host(root) && !is_loop_of(root, LoopKind::gpu_blocks))) {
    return map_children(root, form_launches);
  }
  const For blocks = fused(root, LoopKind::gpu_blocks);
  return blocks.around(in_block(blocks.body));
}

Stmt spread_over_gpu(const Stmt& loops) {
  constexpr int64_t threads = 256;
  const auto has_loop = [](const Stmt& stmt) {
    bool found = false;
    visit(stmt, [&](const Stmt& inner) { found |= inner.as<For>() != nullptr; });
    return found;
  };
  const FusedLoops all(loops, has_loop, [](const For& /*loop*/) { return true; });
  const Expr block = new_variable("block"), thread = new_variable("thread"), iteration = (block * threads) + thread;
  const Stmt work = if_then(iteration < all.extent(), all.at(iteration));
  return for_loop(block, integer(0), ceil_div(all.extent(), threads), LoopKind::gpu_blocks,
                  for_loop(thread, integer(0), integer(threads), LoopKind::gpu_threads, work));
}

LaunchShape launch_shape(const For& blocks) {
  LaunchShape shape{.block = blocks.variable, .threads = 1, .shared_bytes = 0};
  visit(blocks.body, [&](const Stmt& stmt) {
    if (is_loop_of(stmt, LoopKind::gpu_threads)) shape.threads = std::max(shape.threads, stmt.as<For>()->end->payload);
    for (const BufferRef& buffer : stmt.as<Block>() ? stmt.as<Block>()->buffers : std::vector<BufferRef>()) {
      if (buffer->memory != Memory::shared) continue;
      shape.shared_bytes = std::max(shape.shared_bytes, buffer->shared_offset + constant_bytes(*buffer));
    }
  });
  return shape;
}

}  // namespace taut::detail
