// The mean of two pixels is written in a wider type, so that their sum cannot wrap. It can be had without widening:
//
//   (u16(a) + u16(b) + 1) / 2    becomes    u16((a | b) - (a ^ b) / 2)
//   (u16(a) + u16(b)) / 2        becomes    u16((a & b) + (a ^ b) / 2)
//
// LLVM takes either form for an averaging instruction, if it finds it whole. It takes the first apart on the sides of a
// select, and the second inside a longer sum. So only the sides of a select are rewritten.
#include "lower/passes.h"
#include "te/arith/constant_interval.h"

namespace taut::detail {
namespace {

bool widens_a_short_integer(const Expr& e) {
  if (e->op != Op::cast) return false;
  const DType from = e->operands[0]->type;
  return is_integer(from) && bits_of(from) <= 16 && bits_of(e->type) > bits_of(from) &&
         bounds_of_type(from).within(bounds_of_type(e->type));
}

Expr narrowed_if_mean(const Expr& e) {
  if (e->op == Op::cast && e->operands[0]->op == Op::div) return with_operands(e, {narrowed_if_mean(e->operands[0])});
  // An i64 may be part of an offset, which must stay a sum.
  if (e->op != Op::div || !is_integer(e->type) || e->type == DType::i64 || e->operands[1].as_int() != 2) return e;
  const Expr& dividend = e->operands[0];
  const bool rounds_up = dividend->op == Op::add && dividend->operands[1].as_int() == 1;
  const Expr& sum = rounds_up ? dividend->operands[0] : dividend;
  if (sum->op != Op::add || !std::ranges::all_of(sum->operands, widens_a_short_integer)) return e;
  const Expr &a = sum->operands[0]->operands[0], &b = sum->operands[1]->operands[0];
  if (a->type != b->type) return e;
  const Expr half_of_odd_bits = make(Op::div, {make(Op::bit_xor, {a, b}), integer(2, a->type)});
  return convert(e->type, rounds_up ? make(Op::sub, {make(Op::bit_or, {a, b}), half_of_odd_bits})
                                    : make(Op::add, {make(Op::bit_and, {a, b}), half_of_odd_bits}));
}

Expr with_narrow_sides(const Expr& e) {
  if (e->op != Op::select) return e;
  return with_operands(e, {e->operands[0], narrowed_if_mean(e->operands[1]), narrowed_if_mean(e->operands[2])});
}

}  // namespace

Stmt narrow_means(const Stmt& root) {
  return rewrite_expressions(root, bottom_up(with_narrow_sides, [](const Expr& e) { return !e->has_data; }));
}

}  // namespace taut::detail
