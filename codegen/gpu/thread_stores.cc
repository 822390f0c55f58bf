// Each access is of one element, and says how well it is aligned. LLVM joins the neighbours among them.
#include "codegen/gpu/thread_stores.h"

#include "codegen/convert.h"
#include "codegen/expressions.h"
#include "codegen/gpu/instructions.h"
#include "lower/gpu/alignment.h"

namespace taut::detail {
namespace {

constexpr llvm::AtomicOrdering relaxed = llvm::AtomicOrdering::Monotonic;

// Every address is known before anything is written.
void write_all(Builder& b, ExpressionEmitter& emit, std::span<const Expr> targets, const Values& values) {
  std::vector<MemoryAccess> places;
  for (const Expr& target : targets) places.push_back(emit.access(target));
  for (size_t k = 0; k < targets.size(); ++k) {
    b.when(places[k].guard, [&] {
      b.CreateAlignedStore(to_memory(b, values[k], targets[k]->type), places[k].base,
                           llvm::Align(known_alignment(targets[k])));
    });
  }
}

void emit_plain_store(Builder& b, const Scope& scope, std::span<const Expr> targets, std::span<const Expr> exprs) {
  ExpressionEmitter emit(b, scope);
  Values values;
  for (const Expr& e : exprs) values.push_back(emit(e));
  write_all(b, emit, targets, values);
}

// The instruction that combines a target with one value, if the update is just that.
std::optional<llvm::AtomicRMWInst::BinOp> atomic_instruction_for(const Expr& update) {
  using enum llvm::AtomicRMWInst::BinOp;
  const bool is_signed = is_signed_integer(update->type);
  if (update->op == Op::add) return is_float(update->type) ? FAdd : Add;
  if (update->op == Op::min && !is_float(update->type)) return is_signed ? Min : UMin;
  if (update->op == Op::max && !is_float(update->type)) return is_signed ? Max : UMax;
  return std::nullopt;
}

// Any other update is tried again until no thread has come between its read and its write.
void emit_atomic_store(Builder& b, const Scope& scope, const Expr& target, const Expr& update) {
  const auto is_old_value = [&](const Expr& e) { return e->op == Op::load && e->symbol == target->symbol; };
  const MemoryAccess place = ExpressionEmitter(b, scope).access(target);
  const llvm::Align alignment(byte_size(target->type));
  b.when(place.guard, [&] {
    ExpressionEmitter emit(b, scope);
    const auto instruction = atomic_instruction_for(update);
    if (instruction && std::ranges::count_if(update->operands, is_old_value) == 1) {
      const Expr& other = update->operands[is_old_value(update->operands[0]) ? 1 : 0];
      if (std::ranges::none_of(post_order({other}), is_old_value)) {
        b.CreateAtomicRMW(*instruction, place.base, emit(other), alignment, relaxed);
        return;
      }
    }
    llvm::Type* bits = b.getIntNTy(bits_of(target->type));
    llvm::BasicBlock *again = b.new_block("again"), *updated = b.new_block("updated");
    b.CreateBr(again);
    b.SetInsertPoint(again);
    Value* seen = b.CreateAlignedLoad(bits, place.base, alignment, /*isVolatile=*/true);
    for (const Expr& e : post_order({update})) {
      if (is_old_value(e)) emit.define(e, b.CreateBitCast(seen, b.register_type(target->type)));
    }
    Value* wanted = b.CreateBitCast(emit(update), bits);
    Value* outcome = b.CreateAtomicCmpXchg(place.base, seen, wanted, alignment, relaxed, relaxed);
    b.CreateCondBr(b.CreateExtractValue(outcome, 1), updated, again);
    b.SetInsertPoint(updated);
  });
}

// Whether the accesses are neighbours in order, aligned as a whole, and all happen or none.
bool is_one_piece(std::span<const Expr> accesses) {
  const Expr& first = accesses[0];
  const auto is_in_place = [&](const Expr& access) {
    if (access->op != Op::load || access->symbol != first->symbol || !guard_of(access).same_as(guard_of(first))) {
      return false;
    }
    return (Sum::of(offset_of(access)) - Sum::of(offset_of(first))).expr().as_int() == &access - accesses.data();
  };
  return std::ranges::all_of(accesses, is_in_place) &&
         known_alignment(first) >= std::ssize(accesses) * byte_size(first->type);
}

// Plain copies of 4, 8 or 16 bytes from global memory go straight to shared memory. All else is stored at once.
void emit_early_store(Builder& b, const Scope& scope, std::span<const Expr> targets, std::span<const Expr> values) {
  const int64_t bytes = std::ssize(targets) * byte_size(targets[0]->type);
  const bool is_copy = values[0]->op == Op::load && buffer_of(values[0])->memory == Memory::global &&
                       (is_true(guard_of(values[0])) || guard_of(values[0]).same_as(guard_of(targets[0])));
  if (is_copy && (bytes == 4 || bytes == 8 || bytes == 16) && is_one_piece(targets) && is_one_piece(values)) {
    ExpressionEmitter emit(b, scope);
    const MemoryAccess to = emit.access(targets[0]), from = emit.access(values[0]);
    const std::string name = std::string(bytes == 16 ? nvvm::wide_copy : nvvm::copy) + std::to_string(bytes);
    b.when(to.guard, [&] { nvvm::call(b, name, b.getVoidTy(), {to.base, from.base}); });
  } else if (is_copy && bytes > 4 && targets.size() > 1) {
    const size_t half = targets.size() / 2;
    emit_early_store(b, scope, targets.first(half), values.first(half));
    emit_early_store(b, scope, targets.subspan(half), values.subspan(half));
  } else {
    emit_plain_store(b, scope, targets, values);
  }
}

// The instruction moves 32 bits.
Value* shuffled(Builder& b, Value* value, Value* distance) {
  llvm::Type* integer = b.getIntNTy(value->getType()->getPrimitiveSizeInBits());
  Value* bits = b.CreateZExt(b.CreateBitCast(value, integer), b.getInt64Ty());
  Value* result = b.getInt64(0);
  for (unsigned shift = 0; shift < integer->getIntegerBitWidth(); shift += 32) {
    Value *all_threads = b.getInt32(UINT32_MAX), *last_thread = b.getInt32(31);
    Value* word = nvvm::meet(b, ThreadStop::shuffle_down, b.getInt32Ty(),
                             {all_threads, b.CreateTrunc(b.CreateLShr(bits, shift), b.getInt32Ty()),
                              b.CreateTrunc(distance, b.getInt32Ty()), last_thread});
    result = b.CreateOr(result, b.CreateShl(b.CreateZExt(word, b.getInt64Ty()), shift));
  }
  return b.CreateBitCast(b.CreateTrunc(result, integer), value->getType());
}

Values results_of(Builder& b, ExpressionEmitter& emit, const WarpCall& call) {
  const auto several = [&](ThreadStop instruction, const Values& operands) {
    const std::vector types(call.targets.size(), b.register_type(call.targets[0]->type));
    Value* all = nvvm::meet(b, instruction, llvm::StructType::get(b.getContext(), types), operands);
    Values results;
    for (unsigned k = 0; k < types.size(); ++k) results.push_back(b.CreateExtractValue(all, k));
    return results;
  };
  const auto matrices = [&](ThreadStop two, ThreadStop four) {
    return several(call.targets.size() == 2 ? two : four, {emit.access(call.operands[0]).base});
  };
  const auto product = [&](ThreadStop instruction, llvm::Type* packed) {
    Values operands;
    for (const Expr& e : call.operands) {
      operands.push_back(e->type == DType::u32 ? b.CreateBitCast(emit(e), packed) : emit(e));
    }
    return several(instruction, operands);
  };
  switch (call.kind) {
    case WarpCall::Kind::shuffle_down: return {shuffled(b, emit(call.operands[0]), emit(call.operands[1]))};
    case WarpCall::Kind::load_matrices: return matrices(ThreadStop::load_2_matrices, ThreadStop::load_4_matrices);
    case WarpCall::Kind::load_transposed_matrices:
      return matrices(ThreadStop::load_2_transposed_matrices, ThreadStop::load_4_transposed_matrices);
    case WarpCall::Kind::multiply_f16:
      return product(ThreadStop::multiply_f16, llvm::FixedVectorType::get(b.getHalfTy(), 2));
    case WarpCall::Kind::multiply_bf16: return product(ThreadStop::multiply_bf16, b.getInt32Ty());
    case WarpCall::Kind::multiply_i8: return product(ThreadStop::multiply_i8, b.getInt32Ty());
  }
  unreachable();
}

}  // namespace

void emit_thread_store(Builder& b, const Scope& scope, const Store& store) {
  switch (store.mode) {
    case Store::Mode::plain:
    case Store::Mode::streamed: return emit_plain_store(b, scope, store.targets, store.values);
    case Store::Mode::atomic:
      // No other thread can see local memory, and no atomic instruction reaches it.
      if (buffer_of(store.targets[0])->memory == Memory::local) {
        return emit_plain_store(b, scope, store.targets, store.values);
      }
      return emit_atomic_store(b, scope, store.targets[0], store.values[0]);
    case Store::Mode::early: return emit_early_store(b, scope, store.targets, store.values);
  }
}

void emit_warp_call(Builder& b, const Scope& scope, const WarpCall& call) {
  ExpressionEmitter emit(b, scope);
  write_all(b, emit, call.targets, results_of(b, emit, call));
}

}  // namespace taut::detail
