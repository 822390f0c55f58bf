#include "lower/narrow_products.h"

#include "lower/visit.h"

namespace taut::detail {
namespace {

// Parts of a sum may be shared, and then it has far more terms than nodes. The rest of it counts as one term.
constexpr size_t most_additions = 1024;

// The same number, without the casts that cannot change it.
Expr before_widening(Expr e, const Facts& facts) {
  while (e->op == Op::cast && is_integer(e->operands[0]->type) &&
         facts.constant_bounds(e->operands[0]).within(bounds_of_type(e->type))) {
    e = Expr(e->operands[0]);
  }
  return e;
}

std::optional<NarrowProduct> as_narrow_product(const Expr& term) {
  if (!term->has_data || term->has_call || (term->op != Op::mul && term->op != Op::cast)) return std::nullopt;
  const Facts facts;
  const Expr product = before_widening(term, facts);
  if (product->op != Op::mul) return std::nullopt;
  const auto factor = [&](size_t k) {
    const Expr value = before_widening(product->operands[k], facts);
    if (value->op == Op::load && buffer_of(value)->has_small_weights) {
      return NarrowFactor{value, {-largest_small_weight, largest_small_weight}};
    }
    return NarrowFactor{value, facts.constant_bounds(product->operands[k])};
  };
  NarrowProduct result{term, factor(0), factor(1)};
  auto& [_, x, y] = result;
  // LLVM has better ways to multiply by a constant.
  if (!x.value->has_data || !y.value->has_data || !x.fits(DType::i16) || !y.fits(DType::i16)) return std::nullopt;
  if (!product_bounds(x.range, y.range).within(bounds_of_type(product->type))) return std::nullopt;  // It may wrap.
  if (byte_size(term->type) == 8 && !result.is_of_bytes()) return std::nullopt;
  if (y.range.min >= 0 && (x.range.min < 0 || x.range.max < y.range.max)) std::swap(x, y);
  return result;
}

SumOfProducts relaxed_products_in(Expr sum) {
  SumOfProducts result;
  for (; is_relaxed_step(sum); sum = Expr(sum->operands[2])) {
    const Expr &x = sum->operands[0], &y = sum->operands[1];
    result.products.push_back({make(Op::mul, {x, y}), {x->operands[0], {}}, {y->operands[0], {}}});
  }
  std::ranges::reverse(result.products);
  result.others = {sum};
  return result;
}

}  // namespace

bool is_relaxed_step(const Expr& e) {
  const auto is_relaxed = [](const Expr& x) {
    return x->op == Op::cast && x->payload == may_relax && x->operands[0]->type == DType::bf16 && !x->has_call;
  };
  return e->op == Op::fma && is_relaxed(e->operands[0]) && is_relaxed(e->operands[1]);
}

SumOfProducts products_in(const Expr& sum) {
  if (is_relaxed_step(sum)) return relaxed_products_in(sum);
  if (sum->op != Op::add || !is_integer(sum->type) || byte_size(sum->type) < 4) return {{}, {sum}};
  SumOfProducts result;
  std::vector<Expr> pending{sum};
  for (size_t additions = 0; !pending.empty();) {
    const Expr term = pending.back();
    pending.pop_back();
    if (term->op == Op::add && additions++ < most_additions) {
      pending.insert(pending.end(), term->operands.rbegin(), term->operands.rend());
    } else if (const std::optional<NarrowProduct> product = as_narrow_product(term)) {
      result.products.push_back(*product);
    } else {
      result.others.push_back(term);
    }
  }
  return result;
}

int64_t dot_group_size(const Expr& sum, const Instructions& instructions) {
  const std::vector<NarrowProduct> products = products_in(sum).products;
  if (products.empty()) return 1;
  if (products[0].is_of_bytes() && (instructions.dot_8bit || instructions.dot_16bit)) return 4;
  return takes_pairs_of(products[0], instructions) ? 2 : 1;
}

Stmt split_lanes(const Stmt& root, const Expr& lane, int64_t group) {
  if (group == 1) return root;
  return rewrite_bottom_up(root, [&](const Stmt& stmt) -> Stmt {
    const auto* loop = stmt.as<For>();
    if (!loop || !loop->variable.same_as(lane)) return stmt;
    const Expr member = new_variable("member");
    const Stmt body = substitute(loop->body, lane, (lane * group) + member);
    return For{member, integer(0), integer(group), LoopKind::unrolled,
               For{lane, integer(0), loop->end / group, LoopKind::vectorized, body}};
  });
}

}  // namespace taut::detail
