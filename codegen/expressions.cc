// From expressions to LLVM values. Inside a vector loop, an index is taken apart first, so that what all lanes share is
// computed once, as a scalar:
//
//   a[64*y + 8*x + lane + 3]      is      base = a + (64*y + 8*x) + 3,   offsets = <0, 1, ..., 7>
//
// The offsets are then usually a constant, from which access.cc can tell that one load will do.
#include "codegen/expressions.h"

#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <ranges>

#include "codegen/arithmetic.h"
#include "codegen/calls.h"
#include "codegen/convert.h"
#include "runtime/refuse.h"
#include "te/arith/interval.h"
#include "te/arith/sum.h"

namespace taut::detail {
namespace {

// The difference of two numbers of smaller magnitude fits the type.
constexpr int64_t narrow_to_i8_below = 64;
constexpr int64_t narrow_to_i32_below = int64_t{1} << 30;

// Whether it is a constant whose lanes all lie strictly between -bound and bound.
bool is_constant_within(Value* value, int64_t bound) {
  using namespace llvm::PatternMatch;
  return match(value, m_CheckedInt([&](const llvm::APInt& lane) { return lane.abs().ult(bound); }));
}

Value* add(Builder& b, Value* x, Value* y) {
  if (llvm::PatternMatch::match(y, llvm::PatternMatch::m_Zero())) return x;
  const Values terms = b.match_lanes({x, y});
  return b.CreateAdd(terms[0], terms[1]);
}

template <class Key, class Bound>
const Bound& bound_to(const std::unordered_map<const Key*, Bound>& bindings, const Key* key, const Expr& use) {
  const auto found = bindings.find(key);
  if (found == bindings.end()) internal_error(use->symbol->name + " is used outside its scope");
  return found->second;
}

// An expression this deep is a chain, such as a long one of selects or of the conditions in their guards.
constexpr int chain_depth = 32;
constexpr int most_branches = 64;

const Expr* earlier_link(const Expr& e) {
  const bool is_link = e->op == Op::select && e->depth > chain_depth && e->operands[2]->depth + 1 == e->depth;
  return is_link ? &e->operands[2] : nullptr;
}

}  // namespace

Value* ExpressionEmitter::operator()(const Expr& root) {
  std::vector<Expr> pending{root};
  while (!pending.empty()) {
    const Expr e = pending.back();
    if (values_.contains(e)) {
      pending.pop_back();
      continue;
    }
    const std::vector<Expr> inputs = inputs_of(e);
    Values ready(inputs.size());
    for (size_t i = inputs.size(); i-- > 0;) {
      if (const auto found = values_.find(inputs[i]); found != values_.end()) {
        ready[i] = found->second;
      } else {
        pending.push_back(inputs[i]);
      }
    }
    // Along a chain, what came before goes first, or the values of all the links would be live at once.
    if (const Expr* before = earlier_link(e); before && !values_.contains(*before)) pending.push_back(*before);
    if (!pending.back().same_as(e)) continue;
    Value* value = values_[e] = emit(e, ready);
    // LLVM sinks a value to its first use, and would move the whole chain to its end, one block at a time.
    if (earlier_link(e) && e->depth % chain_depth == 0) b_.CreateStore(value, b_.spill(value, 0), /*isVolatile=*/true);
  }
  return values_.at(root);
}

MemoryAccess ExpressionEmitter::access(const Expr& load) {
  Values inputs;
  for (const Expr& input : inputs_of(load)) inputs.push_back((*this)(input));
  return make_access(load, inputs);
}

const ExpressionEmitter::Parts& ExpressionEmitter::parts_of(const Expr& index) {
  const auto [entry, is_new] = parts_.try_emplace(index);
  if (!is_new) return entry->second;
  const Sum sum = Sum::of(index);
  if (sum.overflowed) return entry->second = {.shared = index, .varying = integer(0), .constant = integer(0)};
  auto [varying, shared] = sum.partition(scope_.lane);
  varying.constant = shared.constant = 0;
  return entry->second = {.shared = shared.expr(), .varying = varying.expr(), .constant = integer(sum.constant)};
}

bool ExpressionEmitter::compares_lanes(const Expr& e) const {
  return is_comparison(e->op) && e->operands[0]->type == DType::i64 && uses_any(e, scope_.lane);
}

// Offsets, and comparisons that depend on the lane, are computed from their Parts: three inputs in place of one.
std::vector<Expr> ExpressionEmitter::inputs_of(const Expr& e) {
  if (e->op == Op::load) {
    const Parts& offset = parts_of(e->operands[1]);
    return {guard_of(e), offset.shared, offset.varying, offset.constant};
  }
  if (!compares_lanes(e)) return e->operands;
  const Parts& x = parts_of(e->operands[0]);
  const Parts& y = parts_of(e->operands[1]);
  return {x.shared, x.varying, x.constant, y.shared, y.varying, y.constant};
}

Value* ExpressionEmitter::emit(const Expr& e, const Values& inputs) {
  if (e->op == Op::constant) return emit_constant(b_, e);
  if (e->op == Op::variable) return bound_to(scope_.variables, e.shared().get(), e);
  if (e->op == Op::load) return emit_read(e, make_access(e, inputs));
  if (e->op == Op::call) return emit_extern_call(b_, e, inputs, scope_.lanes);
  if (e->op == Op::check) return emit_check(e, inputs);
  if (compares_lanes(e)) return emit_lane_comparison(e, inputs);
  return emit_operation(b_, e, inputs);  // It does not compile unless it names every Op.
}

Value* ExpressionEmitter::emit_read(const Expr& load, const MemoryAccess& access) {
  if (!scope_.read_element) return emit_load(b_, access);
  const auto nothing = [&] { return llvm::Constant::getNullValue(b_.memory_type(load->type)); };
  return from_memory(
      b_, b_.branch(access.guard, [&] { return scope_.read_element(load, access.base); }, nothing), load->type);
}

// The constant is added last, where it folds into the addressing mode and leaves the rest to share and to hoist.
MemoryAccess ExpressionEmitter::make_access(const Expr& load, const Values& inputs) {
  const BufferAddress& place = bound_to(scope_.buffers, load->symbol.get(), load);
  MemoryAccess access{.type = load->type, .base = place.get(b_), .offsets = nullptr, .guard = inputs[0]};
  // LLVM would make each guard x != 0 && x != 1 && ... of a chain a switch with all those cases.
  if (guard_of(load)->op == Op::logical_and && guard_of(load)->depth > chain_depth) {
    access.guard = b_.CreateFreeze(access.guard);
  }
  // LLVM's time grows with the square of the branches that test one value, so the later loads of a long expression
  // read zeros from elsewhere where their guards fail.
  const bool is_scalar = scope_.lanes == 1 && !is_true(guard_of(load));
  access.avoids_branch = is_scalar && ++guarded_accesses_ > most_branches;
  access.is_indexed = parts_of(load->operands[1]).varying->has_data;
  Value* start = b_.getInt64(0);
  for (Value* term : inputs | std::views::drop(1)) {
    if (is_vector(term)) {
      access.offsets = access.offsets == nullptr ? term : add(b_, access.offsets, term);
    } else if (term != b_.getInt64(0)) {
      access.base = b_.CreateGEP(b_.memory_type(load->type), access.base, term);
      if (place.private_elements) start = add(b_, term, start);
    }
  }
  if (place.private_elements && is_constant_within(start, narrow_to_i32_below)) {
    const int64_t first = llvm::cast<llvm::ConstantInt>(start)->getSExtValue();
    access.private_range = {.begin = -first, .end = *place.private_elements - first};
  }
  return access;
}

// A comparison of i64 vectors takes many registers. Where the lanes differ only by small constants, what they share
// moves to one side, and is clamped so that narrow lanes can hold it. The mask of a tail is the usual case:
//
//   8*i + lane < n      becomes      i32(lane) < i32(clamp(n - 8*i))
Value* ExpressionEmitter::emit_lane_comparison(const Expr& e, const Values& inputs) {
  // The inputs are the Parts of x, and then those of y.
  Value *x_shared = add(b_, inputs[0], inputs[2]), *x_varying = inputs[1];
  Value *y_shared = add(b_, inputs[3], inputs[5]), *y_varying = inputs[4];
  const Values varying = b_.match_lanes({x_varying, y_varying});
  const auto lanes_within = [&](int64_t bound) {
    return std::ranges::all_of(varying, [&](Value* lanes) { return is_constant_within(lanes, bound); });
  };
  const bool folds = llvm::isa<llvm::Constant>(x_shared) && llvm::isa<llvm::Constant>(y_shared);
  if (folds || is_vector(x_shared) || is_vector(y_shared) || !lanes_within(narrow_to_i32_below)) {
    return emit_operation(b_, e, {add(b_, x_varying, x_shared), add(b_, y_varying, y_shared)});
  }
  // Narrower lanes take fewer comparisons, but other masks would have to be widened again.
  const bool uses_i8 = b_.has_mask_registers() && scope_.lanes > 16 && lanes_within(narrow_to_i8_below);
  const int64_t most = (2 * (uses_i8 ? narrow_to_i8_below : narrow_to_i32_below)) - 1;
  const bool may_overflow = e->has_data || !is_tame(Sum::of(e->operands[1]) - Sum::of(e->operands[0]));
  Value* limit = may_overflow ? b_.CreateBinaryIntrinsic(llvm::Intrinsic::ssub_sat, y_shared, x_shared)
                              : b_.CreateSub(y_shared, x_shared);
  limit = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, limit, int_like(limit, most));
  limit = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, limit, int_like(limit, -most));
  const auto narrow = [&](Value* value) { return emit_cast(b_, value, DType::i64, uses_i8 ? DType::i8 : DType::i32); };
  return emit_operation(b_, e, {narrow(b_.CreateSub(varying[0], varying[1])), narrow(limit)});
}

// The message has the details of the first lane that fails.
Value* ExpressionEmitter::emit_check(const Expr& check, const Values& inputs) {
  Value *guard = inputs[0], *condition = inputs[1];
  Value* failing = b_.both(guard, b_.CreateNot(condition));
  b_.fail_if(b_.any(failing), [&] {
    if (scope_.record_failure) return scope_.record_failure(check, {inputs.begin() + 2, inputs.end()});
    Value* first_lane = b_.lowest_set_bit(b_.lane_bits(failing));
    Values details;
    std::string kinds;
    for (size_t i = 2; i < inputs.size(); ++i) {
      details.push_back(is_vector(inputs[i]) ? b_.CreateExtractElement(inputs[i], first_lane) : inputs[i]);
      kinds += is_unsigned(check->operands[i]->type) ? 'u' : 'i';
    }
    // An exported kernel has its messages as text. In this process the parts of an Error stay apart.
    llvm::Type* label_type = b_.is_exported() ? static_cast<llvm::Type*>(b_.getPtrTy()) : b_.getInt64Ty();
    details.insert(details.begin(), {b_.call_state(), scope_.label_of(b_, *check->symbol, label_type), b_.text(kinds)});
    auto* type = llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy(), label_type, b_.getPtrTy()}, true);
    b_.call_c(b_.is_exported() ? "taut_fail" : "taut_fail_by_number", type, details)->addFnAttr(llvm::Attribute::Cold);
  });
  return b_.getTrue();
}

}  // namespace taut::detail
