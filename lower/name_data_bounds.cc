// The other passes reason about variables, and leave alone whatever reads memory. So where the bounds of a loop come
// from data, each number that they read gets a variable, and the indices that follow from those are checked once:
//
//   for k in 0..p[i + 1] - p[i]:            becomes      if 0 <= p[i] && p[i + 1] <= n:
//     check(0 <= p[i] + k < n)                             let first = p[i], last = p[i + 1]
//     s += a[p[i] + k]                                     for k in 0..last - first: s += a[first + k]
//                                                        else: the loop as it was
//
// The loop then gets a steady state like any other, in which its vectors are whole.
#include "lower/passes.h"
#include "runtime/limits.h"
#include "te/arith/interval.h"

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

// Takes the bounds on indices out of the checks in a loop, and gathers what must hold before the loop in their place.
class CheckHoister {
 public:
  Stmt without_checks(const Stmt& stmt, const Facts& facts) {
    if (const auto* loop = stmt.as<For>()) {
      inner_.push_back(loop->variable);
      return loop->around(without_checks(loop->body, loop->inside(facts)));
    }
    if (const auto* branch = stmt.as<If>(); branch && branch->otherwise.empty()) {
      return if_then(branch->condition, without_checks(branch->then, facts.assuming(branch->condition)));
    }
    if (const auto* let = stmt.as<Let>()) inner_.push_back(let->variable);
    if (!stmt.as<Store>()) return map_children(stmt, [&](const Stmt& child) { return without_checks(child, facts); });
    const auto rule = [&](const Expr& e) { return e->op == Op::check ? reduced(e, facts.assuming(guard_of(e))) : e; };
    return rewrite_expressions(stmt, bottom_up(rule, [](const Expr& e) { return !e->has_check; }));
  }

  const std::vector<Expr>& conditions() const { return conditions_; }

 private:
  Expr reduced(const Expr& check, const Facts& facts) {
    std::vector<Expr> left = conjuncts(check->operands[1]), operands = check->operands;
    std::erase_if(left, [&](const Expr& part) { return hoist(part, facts); });
    operands[1] = conjunction(left);
    return with_operands(check, operands);
  }

  bool hoist(const Expr& condition, const Facts& facts) {
    const std::optional<Sum> excess = condition->has_effect ? std::nullopt : as_nonpositive(condition);
    const Expr worst = excess && is_tame(*excess) ? relax(excess->expr(), Side::high, inner_, facts) : Expr();
    if (!worst.defined() || worst->has_effect || uses_any(worst, inner_)) return false;
    conditions_.push_back(worst <= 0);
    return true;
  }

  std::vector<Expr> inner_, conditions_;
};

Stmt with_named_bounds(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (!loop || loop->kind != LoopKind::serial) return stmt;
  const std::vector<Expr> numbers = numbers_read_by(*loop);
  const auto is_written = [&](const Expr& load) {
    return std::ranges::count(effects_of(stmt).writes, buffer_of(load)) > 0;
  };
  if (numbers.empty() || std::ranges::any_of(find_all(numbers, Op::load), is_written)) return stmt;

  std::vector<Expr> names;
  Expr are_tame = boolean(true);  // Arithmetic on a variable is taken not to overflow.
  for (const Expr& number : numbers) {
    names.push_back(new_variable("bound"));
    are_tame = are_tame && Facts().simplify(-max_size_var <= number && number <= max_size_var);
  }
  const auto has_no_data = [](const Expr& e) { return !e->has_data; };
  CheckHoister hoister;
  Stmt named = hoister.without_checks(rewrite_expressions(stmt, replacement(pair_up(numbers, names), has_no_data)), {});
  for (size_t k = numbers.size(); k-- > 0;) named = Let{names[k], numbers[k], named};
  return if_then(are_tame && substitute(conjunction(hoister.conditions()), pair_up(names, numbers)), named, stmt);
}

}  // namespace

Stmt name_data_bounds(const Stmt& root) { return rewrite_bottom_up(root, with_named_bounds); }

}  // namespace taut::detail
