#include "te/tensor/meaning.h"

#include "runtime/float_settings.h"
#include "te/tensor/index_checks.h"
#include "te/tensor/wrapping.h"

namespace taut::detail {
namespace {

// f16 and bf16 round after each operation.
bool may_fuse(const Expr& e) { return is_float(e->type) && !is_half(e->type); }

// a + x * y and x * y + a become fma(x, y, a), and likewise with a minus. Of two products, the second fuses.
Expr fuse_multiply_add(const Expr& e) {
  if (!may_fuse(e) || (e->op != Op::add && e->op != Op::sub)) return e;
  const Expr& left = e->operands[0];
  const Expr& right = e->operands[1];
  const auto with_sign = [&](const Expr& x) { return e->op == Op::sub ? -x : x; };
  if (right->op == Op::mul) return make(Op::fma, {with_sign(right->operands[0]), right->operands[1], left});
  if (left->op == Op::mul) return make(Op::fma, {left->operands[0], left->operands[1], with_sign(right)});
  return e;
}

// In sum(a * b) the multiply is in the value and the add is in the combiner. So that they can fuse, the combiner is
// handed both factors: the value a * b into `state + v` becomes the values a and b into `state + v * factor`.
void take_in_factors(std::vector<Expr>& values, Combiner& combiner) {
  combiner.combine_states = bottom_up(fuse_multiply_add)(combiner.combine);
  for (size_t k = 0; k < combiner.state.size(); ++k) {
    const Expr product = values[k];
    if (!may_fuse(product) || product->op != Op::mul) continue;
    values[k] = product->operands[0];
    values.push_back(product->operands[1]);
    combiner.incoming.push_back(new_variable("factor", product->type));
    const Expr& first = combiner.incoming[k];
    combiner.combine = substitution({{first, first * combiner.incoming.back()}})(combiner.combine);
  }
}

Formula fuse_multiply_adds(Formula formula) {
  if (auto* reduction = formula.as<Formula::Reduction>()) take_in_factors(reduction->values, reduction->combiner);
  if (auto* scatter = formula.as<Formula::Scatter>()) take_in_factors(scatter->values, scatter->combiner);
  formula.transform(bottom_up(fuse_multiply_add));
  return formula;
}

// Wrapping comes first, because the proof that an index is in range must not take arithmetic that wraps for exact.
Formula work_out_meaning(const Definition& definition) {
  const DefaultFloatSettings default_floats;
  return check_indices(fuse_multiply_adds(mark_wrapping(definition.formula, definition.shape)), definition);
}

}  // namespace

// Threads that ask at once may each work it out, and all take the first result. No lock is held, so a fork is safe.
const Formula& meaning_of(const Definition& definition) {
  std::atomic<const Formula*>& known = definition.meaning.formula_;
  const Formula* first = known.load();
  if (first) return *first;
  auto mine = std::make_unique<const Formula>(work_out_meaning(definition));
  return known.compare_exchange_strong(first, mine.get()) ? *mine.release() : *first;
}

}  // namespace taut::detail
