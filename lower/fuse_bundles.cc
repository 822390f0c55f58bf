// Unrolling leaves the columns of a tile as separate vector loops. This joins them into one Store, in which code
// generation finds the bundles of lower/bundles.h and transposes in registers.
//
//   vectorized for l in 0..8: b[l] = a[n * l]                      vectorized for l in 0..8:
//   vectorized for l in 0..8: b[m + l] = a[n * l + 1]    becomes     b[l], b[m + l] = a[n * l], a[n * l + 1]
#include "lower/bundles.h"
#include "lower/passes.h"

namespace taut::detail {
namespace {

// Consecutive vector loops of one Store each, which may run as one.
class Fusion {
 public:
  // Whether the loop could join those so far, or start a new group.
  bool try_add(const For& loop) {
    const auto* write = loop.body.as<Store>();
    if (loop.kind != LoopKind::vectorized || !write || fused_.targets.size() >= max_lanes) return false;
    std::vector<Strided> strided;
    for (const Expr& e : post_order(expressions_of(*write))) {
      if (e->op == Op::call || e->op == Op::check) return false;
      if (e->op != Op::load) continue;
      if (const std::optional<Strided> access = with_gaps(e, loop.variable)) strided.push_back(*access);
    }
    if (is_empty()) {
      if (strided.empty()) return false;
      loop_ = loop;
      first_accesses_ = strided;
      fused_.mode = write->mode;
    } else if (!continues(loop, strided) || reads_what_is_written(*write)) {
      return false;
    }
    fused_.targets.insert(fused_.targets.end(), write->targets.begin(), write->targets.end());
    fused_.values.insert(fused_.values.end(), write->values.begin(), write->values.end());
    return true;
  }

  bool is_empty() const { return fused_.targets.empty(); }
  Stmt take() {
    if (is_empty()) return {};
    return For{loop_.variable, loop_.begin, loop_.end, loop_.kind, std::exchange(fused_, {})};
  }

 private:
  bool continues(const For& loop, const std::vector<Strided>& strided) const {
    const auto are_parallel = [](const Strided& a, const Strided& b) { return a.is_parallel_to(b); };
    return loop.variable.same_as(loop_.variable) && loop.end.same_as(loop_.end) &&
           loop.body.as<Store>()->mode == fused_.mode &&
           std::ranges::find_first_of(strided, first_accesses_, are_parallel) != strided.end();
  }

  bool reads_what_is_written(const Store& write) const {
    std::vector<Expr> read = write.values;
    for (const Expr& target : write.targets) read.insert(read.end(), target->operands.begin(), target->operands.end());
    const std::vector<Expr> loads = find_all(read, Op::load);
    return std::ranges::find_first_of(loads, fused_.targets, {}, buffer_of, buffer_of) != loads.end();
  }

  For loop_;
  Store fused_;
  std::vector<Strided> first_accesses_;  // The strided ones of the first loop.
};

}  // namespace

Stmt fuse_bundles(const Stmt& root) {
  return rewrite_bottom_up(root, [](const Stmt& stmt) {
    const auto* list = stmt.as<Block>();
    if (!list) return stmt;
    std::vector<Stmt> statements;
    Fusion fusion;
    for (const Stmt& next : list->statements) {
      const auto* loop = next.as<For>();
      if (loop && !fusion.is_empty() && fusion.try_add(*loop)) continue;
      // A hint may go before the loops so far, unless it reads an index that they might write.
      if (const auto* hint = next.as<Prefetch>(); !hint || hint->offset->has_data) statements.push_back(fusion.take());
      if (!loop || !fusion.try_add(*loop)) statements.push_back(next);
    }
    statements.push_back(fusion.take());
    const Stmt fused = block(std::move(statements), list->buffers);
    return children_of(fused).size() == list->statements.size() ? stmt : fused;
  });
}

}  // namespace taut::detail
