// A reduction adds one product at a time, and a dot product instruction takes two or four. Integer sums are exact in
// any order, and relaxed ones allow any. So the updates of one vector can be merged into a Store with a whole group:
//
//   vectorized for l: t[l] += a[0] * b[2 * l]                    vectorized for l:
//   vectorized for l: t[l] += a[1] * b[2 * l + 1]    becomes       t[l] += a[0] * b[2 * l] + a[1] * b[2 * l + 1]
//
// A loop that holds only lone updates is first unrolled by the size of a group.
#include "lower/narrow_products.h"
#include "lower/passes.h"

namespace taut::detail {
namespace {

// A vectorized loop that adds narrow products to its target, and does nothing else.
struct Accumulation {
  For loop;
  Expr target, value;
  int64_t group;  // How many such updates to merge.

  Stmt statement() const { return loop.around(store(target, value)); }
  bool has_same_lanes_as(const Accumulation& other) const {
    return target.same_as(other.target) && loop.variable.same_as(other.loop.variable) &&
           loop.end.same_as(other.loop.end);
  }
};

std::optional<Accumulation> as_accumulation(const Stmt& stmt, const Instructions& instructions) {
  const auto* loop = stmt.as<For>();
  const auto* write = loop && loop->kind == LoopKind::vectorized ? loop->body.as<Store>() : nullptr;
  if (!write || write->targets.size() != 1 || write->mode != Store::Mode::plain) return std::nullopt;
  const Expr &target = write->targets[0], &value = write->values[0];
  const int64_t group = value->has_call || value->has_check ? 1 : dot_group_size(value, instructions);
  if (group == 1) return std::nullopt;

  // The target must be a term, and nothing else may read its buffer.
  auto [products, rest] = products_in(value);
  const auto own = std::ranges::find_if(rest, [&](const Expr& term) { return term.same_as(target); });
  if (own == rest.end()) return std::nullopt;
  rest.erase(own);
  rest.insert(rest.end(), target->operands.begin(), target->operands.end());
  for (const NarrowProduct& product : products) rest.push_back(product.term);
  const auto reads_the_buffer = [&](const Expr& read) { return buffer_of(read) == buffer_of(target); };
  if (std::ranges::any_of(find_all(rest, Op::load), reads_the_buffer)) return std::nullopt;
  return Accumulation{*loop, target, value, group};
}

// An update moves up past prefetches, and past other updates of the same buffer.
Stmt merge_accumulations(const Stmt& stmt, const Instructions& instructions) {
  const auto* list = stmt.as<Block>();
  if (!list) return stmt;
  struct Open {
    Accumulation merged;
    size_t position;
    int64_t updates = 1;
  };
  std::vector<Open> open;
  std::vector<Stmt> statements;
  for (const Stmt& next : list->statements) {
    const std::optional<Accumulation> update = as_accumulation(next, instructions);
    if (!update) {
      if (const auto* hint = next.as<Prefetch>(); !hint || hint->offset->has_data) open.clear();
      statements.push_back(next);
      continue;
    }
    if (!open.empty() && buffer_of(open[0].merged.target) != buffer_of(update->target)) open.clear();
    const auto found = std::ranges::find_if(open, [&](const Open& o) { return o.merged.has_same_lanes_as(*update); });
    if (found == open.end()) {
      open.push_back({*update, statements.size()});
      statements.push_back(next);
      continue;
    }
    found->merged.value = replacement({{update->target, found->merged.value}})(update->value);
    statements[found->position] = found->merged.statement();
    if (++found->updates == found->merged.group) open.erase(found);
  }
  return statements.size() == list->statements.size() ? stmt : block(std::move(statements), list->buffers);
}

// How many iterations make a group, if each adds one product to vectors that stay the same. Otherwise 1.
int64_t iterations_per_group(const For& loop, const Instructions& instructions) {
  if (loop.kind != LoopKind::serial || loop.begin->has_effect || loop.end->has_effect) return 1;
  const auto* list = loop.body.as<Block>();
  int64_t group = 1;
  for (const Stmt& stmt : list && list->buffers.empty() ? list->statements : std::vector{loop.body}) {
    if (stmt.as<Prefetch>()) continue;
    const std::optional<Accumulation> update = as_accumulation(stmt, instructions);
    if (!update || uses(update->target, loop.variable) || products_in(update->value).products.size() > 1) return 1;
    group = std::max(group, update->group);
  }
  return group;
}

//   for k in 0..n: S(k)      becomes      for g in 0..n / 2: { S(2 * g); S(2 * g + 1) }
//                                         for k in n / 2 * 2..n: S(k)
Stmt unroll_by_groups(const Stmt& stmt, const Instructions& instructions) {
  const For& loop = *stmt.as<For>();
  const int64_t group = iterations_per_group(loop, instructions);
  if (group == 1) return stmt;
  const Expr counter = new_variable(loop.variable->symbol->name + "_group");
  const Expr groups = (max(loop.end, loop.begin) - loop.begin) / group;
  std::vector<Stmt> copies;
  for (int64_t k = 0; k < group; ++k) {
    copies.push_back(substitute(loop.body, loop.variable, loop.begin + (counter * group) + k));
  }
  const Stmt body = merge_accumulations(simplify_statement(block(std::move(copies)), Facts()), instructions);
  return block({for_loop(counter, integer(0), groups, LoopKind::serial, body),
                for_loop(loop.variable, loop.begin + (groups * group), loop.end, LoopKind::serial, loop.body)});
}

}  // namespace

Stmt group_products(const Stmt& root, const Target& target) {
  return rewrite_bottom_up(root, [&](const Stmt& stmt) {
    return stmt.as<For>() ? unroll_by_groups(stmt, target.instructions)
                          : merge_accumulations(stmt, target.instructions);
  });
}

}  // namespace taut::detail
