// Turns a long chain of selects inside out, so that few values are live at a time. As it is written, a chain needs all
// its conditions and arms before its first select, and LLVM's time grows with the square of their number.
//
//   select(c1, a1,                          r = a1                       none = !c1
//   select(c2, a2,             becomes      r = select(none, a2, r)      none = none && !c2
//   select(c3, a3, rest)))                  r = select(none, a3, r)      none = none && !c3
//                                           r = select(none, rest, r)
//
// Expressions are eager by now, so both forms have the same effects. The arms' guards have most of `none` already.
#include "lower/passes.h"

namespace taut::detail {
namespace {

constexpr int shortest_select_chain = 32;  // Fewer values than this fit in registers.

// The side of a select along which a chain would go on.
size_t deeper_side(const Expr& select) { return select->operands[1]->depth > select->operands[2]->depth ? 1 : 2; }

// The number of selects in each chain, by its first. A select that has other users starts a chain of its own, since it
// would otherwise be done twice.
std::unordered_map<Expr, int> chain_lengths(const Expr& root) {
  const std::vector<Expr> nodes = post_order({root});
  std::unordered_map<Expr, int> users, lengths;
  for (const Expr& e : nodes) {
    for (const Expr& operand : e->operands) ++users[operand];
  }
  for (const Expr& e : nodes) {
    if (e->op != Op::select) continue;
    const Expr& next = e->operands[deeper_side(e)];
    const bool goes_on = next->op == Op::select && users[next] == 1;
    lengths[e] = 1 + (goes_on ? lengths.extract(next).mapped() : 0);
  }
  return lengths;
}

Expr inside_out(Expr chain, int length) {
  Expr result;
  Expr none_chosen = boolean(true);
  const auto offer = [&](const Expr& arm) {
    result = result.defined() ? make(Op::select, {none_chosen, arm, result}) : arm;
  };
  for (int link = 0; link < length && chain->op == Op::select; ++link) {
    const std::vector<Expr> parts = chain->operands;
    const bool goes_on_if_true = deeper_side(chain) == 1;
    offer(parts[goes_on_if_true ? 2 : 1]);
    none_chosen = none_chosen && (goes_on_if_true ? parts[0] : !parts[0]);
    chain = parts[goes_on_if_true ? 1 : 2];
  }
  offer(chain);
  return result;
}

Expr with_flat_chains(const Expr& root) {
  if (root->depth < shortest_select_chain) return root;
  std::unordered_map<Expr, int> lengths = chain_lengths(root);
  std::erase_if(lengths, [](const auto& chain) { return chain.second < shortest_select_chain; });
  if (lengths.empty()) return root;
  return Rewriter{[&](const Expr& original, const Expr& rebuilt) {
    return lengths.contains(original) ? inside_out(rebuilt, lengths.at(original)) : rebuilt;
  }}(root);
}

}  // namespace

Stmt flatten_select_chains(const Stmt& root) {
  return rewrite_bottom_up(root, [](const Stmt& stmt) { return map_expressions(stmt, with_flat_chains); });
}

}  // namespace taut::detail
