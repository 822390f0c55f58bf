// From statements to LLVM IR, one kind at a time. Lowering has already chosen the units and their memory.
#include "codegen/cpu/statements.h"

#include <numeric>

#include "codegen/control_flow.h"
#include "codegen/cpu/convention.h"
#include "codegen/expressions.h"
#include "codegen/gpu/host_side.h"
#include "codegen/stores.h"

namespace taut::detail {
namespace {

class StatementEmitter final : ControlFlowEmitter {
 public:
  StatementEmitter(Builder& b, Scope& scope, const std::vector<BufferAddress>& slots)
      : ControlFlowEmitter(b, scope), slots_(slots) {}

  // It does not compile unless there is an `emit_kind` for every kind.
  void emit(const Stmt& stmt) override {
    if (!stmt.empty()) std::visit([this](const auto& kind) { emit_kind(kind); }, stmt.node().kind);
  }

 private:
  using ControlFlowEmitter::emit_kind;

  void emit_kind(const For& loop) {
    switch (loop.kind) {
      case LoopKind::serial: return emit_serial_loop(loop);
      case LoopKind::vectorized: return emit_vector_loop(loop);
      case LoopKind::parallel:
      case LoopKind::unrolled:
      case LoopKind::gpu_blocks:
      case LoopKind::gpu_threads: internal_error("a loop was not lowered");
    }
  }

  // The body is emitted once, with the vector <0, 1, 2, ...> for the loop's variable.
  void emit_vector_loop(const For& loop) {
    const int64_t lanes = loop.end.as_int().value_or(0);
    if (lanes <= 0) return;
    if (lanes == 1) return emit_with(loop.variable, b_.getInt64(0), loop.body);
    std::vector<uint64_t> indices(lanes);
    std::iota(indices.begin(), indices.end(), 0);
    scope_.lane = {loop.variable};
    scope_.lanes = lanes;
    emit_with(loop.variable, llvm::ConstantDataVector::get(b_.getContext(), indices), loop.body);
    scope_.lane = {};
    scope_.lanes = 1;
  }

  void emit_kind(const Store& store) { emit_store(b_, scope_, store); }

  void emit_kind(const Prefetch& hint) {
    Value* address = ExpressionEmitter(b_, scope_).access(load(hint.buffer, hint.offset)).base;
    Value *use = b_.getInt32(hint.is_for_writing ? 1 : 0), *nearest_cache = b_.getInt32(3), *of_data = b_.getInt32(1);
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {address->getType()}, {address, use, nearest_cache, of_data});
  }

  void emit_kind(const Block& list) {
    for (const Stmt& statement : list.statements) emit(statement);
  }

  void emit_kind(const Produce& stage) {
    Value* start = b_.call_c("taut_now", b_.getInt64Ty(), {});
    emit(stage.body);
    b_.call_c("taut_add_time", b_.getVoidTy(), {b_.call_state(), b_.getInt64(stage.stage), start});
    if (stage.bytes.as_int() == 0) return;
    b_.call_c("taut_add_work", b_.getVoidTy(),
              {b_.call_state(), b_.getInt64(stage.stage), evaluate(stage.operations), evaluate(stage.bytes)});
  }

  void emit_kind(const Count& count) {
    Value* live = b_.lane_bits(b_.broadcast(evaluate(count.guard), scope_.lanes));
    b_.call_c("taut_add_evaluations", b_.getVoidTy(),
              {b_.call_state(), b_.getInt64(count.stage), b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, live)});
  }

  void emit_kind(const CallRoutine& call) {
    ExpressionEmitter emit_part(b_, scope_);
    Values words;
    for (const StridedWindow& window : llvm::concat<const StridedWindow>(call.inputs, call.outputs)) {
      Value* buffer = scope_.buffers.at(window.buffer.get()).get(b_);
      words.push_back(b_.CreateGEP(b_.memory_type(window.buffer->type), buffer, emit_part(window.offset)));
      for (const Expr& e : llvm::concat<const Expr>(window.extents, window.strides)) words.push_back(emit_part(e));
    }
    b_.propagate_failure(b_.call_c("taut_run_routine", b_.getInt32Ty(),
                                   {b_.call_state(), b_.getInt64(call.routine), b_.pass_words(words)}));
  }

  void emit_kind(const Allocate& allocate) {
    BufferAddress& address = scope_.buffers[allocate.buffer.get()] = slots_[allocate.slot];
    const MemorySlot& slot = scope_.unit.slots[allocate.slot];
    tell_simulator_of_new_buffer(b_, scope_, *allocate.buffer);
    if (slot.kind != MemorySlot::Kind::registers) return;
    address.private_elements = allocate.buffer->elements.as_int();
    // This costs nothing, and tells LLVM that no value survives from the last iteration.
    b_.CreateMemSet(address.pointer, llvm::UndefValue::get(b_.getInt8Ty()), slot.bytes->payload,
                    llvm::Align(slot.alignment));
  }

  void emit_kind(const CallUnit& call) {
    call.unit->launch ? emit_launch(b_, scope_, call) : emit_call(b_, scope_, call);
  }

  static void emit_kind(const Sync& /*sync*/) { internal_error("only a GPU has this statement"); }
  static void emit_kind(const WarpCall& /*call*/) { internal_error("only a GPU has this statement"); }

  const std::vector<BufferAddress>& slots_;
};

}  // namespace

void emit_statement(Builder& b, Scope& scope, const std::vector<BufferAddress>& slots, const Stmt& stmt) {
  StatementEmitter(b, scope, slots).emit(stmt);
}

}  // namespace taut::detail
