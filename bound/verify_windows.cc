// The claims that prove a sliding window, by induction over the iterations of the loops around it.
//
// The hypothesis is that after each earlier iteration, every point of its run was in the buffer. A point that this
// iteration skips is then in the buffer too, given two things about the earlier iteration that its Reuse names:
//
//   1. It ran, with the same buffer, and its run had the point.
//   2. No iteration from that one up to this one has another point at the same place.
//
// With rows y..y + 3 in a buffer of 3, iteration y skips rows y and y + 1. Iteration y - 1 had both, and the other
// rows of the two iterations, y - 1 and y + 2, share their place only with each other.
#include <fmt/format.h>

#include "bound/claims.h"

namespace taut::detail {
namespace {

Expr both(const Expr& a, const Expr& b) { return make(Op::logical_and, {a, b}); }
Expr either(const Expr& a, const Expr& b) { return make(Op::logical_or, {a, b}); }
Expr equal(const Expr& a, const Expr& b) { return a.same_as(b) ? boolean(true) : make(Op::eq, {a, b}); }

// Whether one iteration is another, or comes before it.
Expr is_not_after(const std::vector<Expr>& a, const std::vector<Expr>& b) {
  Expr result = boolean(true);
  for (size_t k = a.size(); k-- > 0;) result = either(make(Op::lt, {a[k], b[k]}), both(equal(a[k], b[k]), result));
  return result;
}

// The size at which an offset wraps a coordinate round. Null if it does not.
Expr fold_of(const Expr& coordinate, const Expr& offset) {
  if (!uses(offset, coordinate)) return integer(1);
  for (const Expr& remainder : find_all({offset}, Op::mod)) {
    if (remainder->operands[0].same_as(coordinate)) return remainder->operands[1];
  }
  return {};
}

class WindowClaims {
 public:
  WindowClaims(const Realization& realization, const Run& run, const Expr& offset, const Reuse& reuse)
      : realization_(realization),
        run_(run),
        offset_(offset),
        reuse_(reuse),
        around_(realization.around.with_window_guards()),
        variables_(around_.variables_from(reuse.loop)),
        skipped_{
            fmt::format("an element that {} skips along {}", realization.stage->name(), variables_[0]->symbol->name),
            around_} {
    point_ = add_points_of(run, *realization.stage, {}, skipped_.context);
    skipped_.context.guards.push_back(make(Op::logical_not, {substitute(reuse.fresh, point_)}));
  }

  Obligation was_there() const {
    Obligation obligation = skipped_;
    Rewriter back = substitution(reuse_.earlier);
    Rewriter at_point = substitution(point_);
    const auto claim = [&](const Expr& condition, const std::string& failure) {
      obligation.claims.push_back({at_point(condition), failure});
    };
    // What is the same in both iterations holds of the earlier one already.
    const auto claim_of_earlier = [&](const Expr& condition, const std::string& failure) {
      if (!back(condition).same_as(condition)) claim(back(condition), failure);
    };

    const auto stays_inside = [&](const auto& entry) { return contains(variables_, entry.first); };
    claim(boolean(reuse_.loop >= realization_.stored.loop_count() && std::ranges::all_of(reuse_.earlier, stays_inside)),
          "was left in another buffer");
    claim(make(Op::lt, {back(variables_[0]), variables_[0]}), "is expected from an iteration that is not earlier");
    const std::string did_not_run = "is expected from an iteration that did not run";
    for (const Loop& loop : around_.loops) {
      claim_of_earlier(within(loop.variable, integer(0), loop.extent), did_not_run);
    }
    for (const Expr& guard : around_.guards) claim_of_earlier(guard, did_not_run);
    for (const auto& [condition, failure] : claims_to_be_computed(run_, *realization_.stage)) {
      claim_of_earlier(condition, "was not computed: in the earlier iteration it " + failure);
    }
    // The next obligation compares points of several iterations, which needs them to mean the same in all.
    claim(boolean(!uses_any(offset_, variables_)), "has moved in the buffer");
    const auto moves = [&](const Expr& index) { return uses_any(index, variables_); };
    claim(boolean(std::ranges::none_of(run_.indices, moves)), "is in a slot that stood for another element");
    return obligation;
  }

  Obligation is_still_there() const {
    Obligation obligation = skipped_;
    Context& context = obligation.context;
    ExprMap between;
    for (size_t k = reuse_.loop; k < around_.loops.size(); ++k) {
      const Loop& loop = around_.loops[k];
      context.loops.push_back({new_variable("later_" + loop.variable->symbol->name), substitute(loop.extent, between)});
      between.emplace(loop.variable, context.loops.back().variable);
    }
    Rewriter at_between = substitution(between);
    for (const Expr& guard : around_.guards) {
      if (uses_any(guard, variables_)) context.guards.push_back(at_between(guard));
    }
    context.guards.push_back(is_not_after(substitution(reuse_.earlier)(variables_), at_between(variables_)));
    context.guards.push_back(is_not_after(at_between(variables_), variables_));

    const ExprMap other = add_points_of(run_, *realization_.stage, between, context);
    Expr is_same_point = boolean(true);
    for (const Dim& dim : run_.dims) {
      is_same_point = both(is_same_point, equal(point_.at(dim.coordinate), other.at(dim.coordinate)));
    }
    obligation.claims = {{either(is_same_point, lies_elsewhere(other)), "has been overwritten"}};
    return obligation;
  }

 private:
  Expr lies_elsewhere(const ExprMap& other) const {
    const auto is_linear = [](const Expr& e) {
      const auto is_constant = [](const Expr& operand) { return operand->op == Op::constant; };
      return (e->op != Op::mul && e->op != Op::mod) || std::ranges::any_of(e->operands, is_constant);
    };
    if (std::ranges::all_of(post_order({offset_}), is_linear)) {
      return make(Op::ne, {substitute(offset_, point_), substitute(offset_, other)});
    }
    // isl cannot multiply by a symbolic stride. But places differ if the positions along any one dim do.
    Expr differs = boolean(false);
    for (const Dim& dim : run_.dims) {
      const Expr distance = make(Op::sub, {point_.at(dim.coordinate), other.at(dim.coordinate)});
      Expr is_apart = make(Op::ne, {distance, integer(0)});
      if (const Expr size = fold_of(dim.coordinate, offset_); size.defined()) {
        const Expr is_near = both(make(Op::lt, {distance, size}), make(Op::lt, {make(Op::neg, {distance}), size}));
        is_apart = both(is_apart, either(is_near, make(Op::ne, {make(Op::mod, {distance, size}), integer(0)})));
      }
      differs = either(differs, is_apart);
    }
    return differs;
  }

  const Realization& realization_;
  const Run& run_;
  const Expr& offset_;
  const Reuse& reuse_;
  Context around_;
  std::vector<Expr> variables_;  // Of the sliding loop, and those inside it.
  Obligation skipped_;           // Its context goes over the skipped points of every iteration.
  ExprMap point_;                // The coordinates of such a point.
};

}  // namespace

std::vector<Obligation> obligations_of_window(const Realization& realization, const Run& run, const Expr& offset) {
  std::vector<Obligation> obligations;
  for (const Reuse& reuse : run.reuses) {
    const WindowClaims claims(realization, run, offset, reuse);
    obligations.insert(obligations.end(), {claims.was_there(), claims.is_still_there()});
  }
  return obligations;
}

}  // namespace taut::detail
