#include "lower/gpu/alignment.h"

#include <numeric>

namespace taut::detail {
namespace {

// A power of two that divides an integer. Arithmetic that wraps keeps the low bits, so it does no harm.
int64_t known_factor(const Expr& e, int& steps_left) {
  if (e->op == Op::constant) return std::gcd(e->payload & (widest_access_bytes - 1), widest_access_bytes);
  if (--steps_left < 0) return 1;
  const auto of = [&](size_t k) { return known_factor(e->operands[k], steps_left); };
  switch (e->op) {
    case Op::mul: return std::min(of(0) * of(1), widest_access_bytes);
    case Op::add:
    case Op::sub:
    case Op::mod:
    case Op::min:
    case Op::max: return std::min(of(0), of(1));
    case Op::select: return std::min(of(1), of(2));
    case Op::neg: return of(0);
    case Op::cast: return is_integer(e->operands[0]->type) ? of(0) : 1;
    default: return 1;
  }
}

}  // namespace

int64_t known_alignment(const Expr& load) {
  int steps_left = 1000;
  const int64_t elements = buffer_of(load)->is_aligned ? known_factor(offset_of(load), steps_left) : 1;
  return std::min(elements * byte_size(load->type), widest_access_bytes);
}

}  // namespace taut::detail
