// A thread of a GPU has no vector arithmetic, but it can load and store up to 16 bytes at once.
//
//   vectorized for l in 0..2: b[i + l] = -a[i + l]      becomes      b[i], b[i + 1] = -a[i], -a[i + 1]
//
// All the loads of that Store come before its stores, so that LLVM can join them where they are aligned.
#include "lower/gpu/passes.h"

namespace taut::detail {
namespace {

Stmt in_all_lanes(const Stmt& stmt, const For& lanes) {
  if (stmt.as<Block>()) return map_children(stmt, [&](const Stmt& child) { return in_all_lanes(child, lanes); });
  std::vector<Stmt> copies;
  for (int64_t lane = 0; lane < lanes.end->payload; ++lane) {
    copies.push_back(substitute(stmt, lanes.variable, integer(lane)));
  }
  const auto* write = stmt.as<Store>();
  if (!write || write->mode == Store::Mode::atomic) return block(std::move(copies));
  Store all{.targets = {}, .values = {}, .mode = write->mode};
  for (const Stmt& copy : copies) {
    if (copy.empty()) continue;
    std::ranges::copy(copy.as<Store>()->targets, std::back_inserter(all.targets));
    std::ranges::copy(copy.as<Store>()->values, std::back_inserter(all.values));
  }
  return folded(std::move(all));
}

}  // namespace

Stmt unroll_lanes(const Stmt& root) {
  const auto* loop = root.as<For>();
  return loop && loop->kind == LoopKind::vectorized ? in_all_lanes(loop->body, *loop)
                                                    : map_children(root, unroll_lanes);
}

}  // namespace taut::detail
