// The other passes reason about variables, and leave alone whatever reads memory. So where the bounds of a loop come
// from data, each number that they read gets a variable:
//
//   for k in 0..p[i + 1] - p[i]:            becomes      let first = p[i]
//     s += a[p[i] + k]                                   let last = p[i + 1]
//                                                        for k in 0..last - first: s += a[first + k]
//
// The loop then gets a steady state like any other, in which its vectors are whole and its indices need no check.
#include <ranges>

#include "lower/passes.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

// The largest parts of the bounds that read memory and that index arithmetic cannot look into.
std::vector<Expr> numbers_read_by(const For& loop) {
  std::vector<Expr> numbers, waiting{loop.end, loop.begin};
  std::unordered_set<Expr> seen;
  while (!waiting.empty()) {
    const Expr e = waiting.back();
    waiting.pop_back();
    if (!e->has_data || !seen.insert(e).second) continue;
    const bool is_linear = is_arithmetic(e) && (e->op != Op::mul || e->operands[1]->op == Op::constant);
    if (is_linear || is_quotient_by_constant(e) || e->op == Op::min || e->op == Op::max) {
      waiting.insert(waiting.end(), e->operands.rbegin(), e->operands.rend());
    } else {
      numbers.push_back(e);
    }
  }
  return numbers;
}

Stmt with_named_bounds(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (!loop || loop->kind != LoopKind::serial) return stmt;
  const std::vector<Expr> numbers = numbers_read_by(*loop);
  const auto is_written = [&](const Expr& load) {
    return std::ranges::count(effects_of(stmt).writes, buffer_of(load)) > 0;
  };
  if (numbers.empty() || std::ranges::any_of(find_all(numbers, Op::load), is_written)) return stmt;

  ExprMap names;
  for (const Expr& number : numbers) names[number] = new_variable("bound");
  Stmt named = rewrite_expressions(stmt, replacement(names, [](const Expr& e) { return !e->has_data; }));
  // Arithmetic on a variable is taken not to overflow, so a number that is absurdly large gets the loop as it was.
  Expr are_tame = boolean(true);
  for (const Expr& number : std::views::reverse(numbers)) {
    named = Let{names.at(number), number, named};
    are_tame = Facts().simplify(-max_size_var <= number && number <= max_size_var) && are_tame;
  }
  return if_then(are_tame, named, stmt);
}

}  // namespace

Stmt name_data_bounds(const Stmt& root) { return rewrite_bottom_up(root, with_named_bounds); }

}  // namespace taut::detail
