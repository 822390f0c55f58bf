// Indices are i64, of which a register holds half as many as of i32. AVX2 has no min, multiply or conversion for them
// either. So a vector of indices whose range is known to be small is computed in i32:
//
//   vectorized for l in 0..8:                                    vectorized for l in 0..8:
//     b[l] = t[4 * y + 2 * min(i64(a[l]), 9)]       becomes        b[l] = t[4 * y + i64(2 * min(i32(a[l]), 9))]
//     c[l] = f32(8 * x + l)                                        c[l] = f32(8 * i32(x) + i32(l))
//
// An offset that does not come from data stays as it is, since its lanes differ by constants.
#include "lower/low_halves.h"
#include "lower/passes.h"

namespace taut::detail {
namespace {

class LaneNarrower {
 public:
  LaneNarrower(Expr lane, const Facts& facts)
      : lane_(std::move(lane)), facts_(facts), low_half_(facts, std::vector{lane_}) {}

  Expr operator()(const Expr& e) {
    if (e->op == Op::load) return with_narrow_offset(e);
    if (e->op == Op::lt && e->operands[0]->type == DType::i64) return with_narrow_limit(e);
    const bool converts_an_index = e->op == Op::cast && is_float(e->type) && e->operands[0]->type == DType::i64;
    return converts_an_index && fits(e->operands[0]) ? with_operands(e, {low_half_(e->operands[0])}) : e;
  }

 private:
  bool fits(const Expr& e) const { return low_half_.fits(e); }

  Expr with_narrow_offset(const Expr& load) {
    if (!offset_of(load)->has_data) return load;
    const Sum offset = Sum::of(offset_of(load));
    const auto [varying, shared] = offset.partition({lane_});
    const Expr lanes = varying.expr();
    if (offset.overflowed || !lanes->has_data || !fits(lanes)) return load;
    return with_operands(load, {guard_of(load), shared.expr() + convert(DType::i64, low_half_(lanes))});
  }

  // The check of an index from data, i64(a[l]) < n, becomes a[l] <= i32(min(n - 1, 2^31 - 1)).
  Expr with_narrow_limit(const Expr& less) {
    const Expr &index = less->operands[0], &limit = less->operands[1];
    const ConstantInterval limits = facts_.constant_bounds(limit);
    if (!index->has_data || !fits(index) || uses(limit, lane_) || limits.min <= INT32_MIN) return less;
    return low_half_(index) <= convert(DType::i32, min(limit - 1, INT32_MAX));
  }

  Expr lane_;
  const Facts& facts_;
  LowHalves low_half_;
};

Stmt narrow(const Stmt& stmt, const Facts& facts) {
  const auto* loop = stmt.as<For>();
  if (!loop) return map_children(stmt, [&](const Stmt& child) { return narrow(child, facts); });
  const Facts inside = loop->inside(facts);
  if (loop->kind != LoopKind::vectorized) {
    return map_children(stmt, [&](const Stmt& body) { return narrow(body, inside); });
  }
  const auto is_shared = [&](const Expr& e) { return !uses(e, loop->variable); };
  return rewrite_expressions(stmt, bottom_up(LaneNarrower(loop->variable, inside), is_shared));
}

}  // namespace

Stmt narrow_lanes(const Stmt& root) { return narrow(root, Facts()); }

}  // namespace taut::detail
