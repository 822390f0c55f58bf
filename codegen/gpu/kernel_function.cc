// A thread that fails a check writes the record, unless another has, and ends. Others could then compute with what it
// never wrote, and take that for an index. So they look at the record when they start, and whenever they have met.
#include "codegen/gpu/kernel_function.h"

#include <fmt/format.h>
#include <llvm/IR/MDBuilder.h>

#include "codegen/control_flow.h"
#include "codegen/gpu/instructions.h"
#include "codegen/gpu/thread_stores.h"
#include "lower/gpu/alignment.h"
#include "runtime/device_call.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

class ThreadEmitter final : ControlFlowEmitter {
 public:
  ThreadEmitter(Builder& b, Scope& scope, const LaunchShape& shape, KernelFunction& kernel)
      : ControlFlowEmitter(b, scope),
        kernel_(kernel),
        record_(b.function()->getArg(0)),
        threads_(shape.threads),
        thread_(number_below(nvvm::thread_number, shape.threads)) {
    scope.variables[shape.block.shared().get()] = number_below(nvvm::block_number, max_launch_blocks);
    scope.read_element = [&b](const Expr& load, Value* address) {
      return b.CreateAlignedLoad(b.memory_type(load->type), address, llvm::Align(known_alignment(load)));
    };
    scope.record_failure = [this](const Expr& check, const Values& details) { record_failure(check, details); };
    b.when(b.CreateIsNotNull(record_), [&] { end_if_failed(); });
  }

  // It does not compile unless there is an `emit_kind` for every kind.
  void emit(const Stmt& stmt) override {
    if (!stmt.empty()) std::visit([this](const auto& kind) { emit_kind(kind); }, stmt.node().kind);
  }

 private:
  using ControlFlowEmitter::emit_kind;

  Value* number_below(std::string_view name, int64_t end) {
    llvm::CallInst* number = nvvm::call(b_, name, b_.getInt32Ty());
    number->setMetadata(llvm::LLVMContext::MD_range,
                        llvm::MDBuilder(b_.getContext()).createRange(llvm::APInt(32, 0), llvm::APInt(32, end)));
    return b_.CreateZExt(number, b_.getInt64Ty());
  }

  void end_if_failed() { b_.fail_if(b_.CreateIsNotNull(b_.CreateLoad(b_.getInt64Ty(), record_, /*isVolatile=*/true))); }
  void after_meeting() {
    if (effects_of(scope_.unit.body).may_fail) end_if_failed();
  }

  // The words are those of a FailureRecord.
  void record_failure(const Expr& check, Values details) {
    details.resize(std::min(details.size(), FailureRecord::most_details));
    uint64_t unsigned_details = 0;
    for (size_t k = 0; k < std::min<size_t>(details.size(), 64); ++k) {
      if (is_unsigned(check->operands[k + 2]->type)) unsigned_details |= uint64_t{1} << k;
    }
    details.insert(details.begin(), {b_.getInt64(details.size()), b_.getInt64(unsigned_details)});
    Value* label =
        b_.CreateAdd(b_.function()->getArg(1), b_.getInt64(8 * scope_.unit.label_numbers.at(check->symbol.get())));
    constexpr llvm::AtomicOrdering order = llvm::AtomicOrdering::Monotonic;
    Value* claim = b_.CreateAtomicCmpXchg(record_, b_.getInt64(0), label, llvm::Align(8), order, order);
    b_.when(b_.CreateExtractValue(claim, 1), [&] { b_.write_words(b_.word_address(record_, 1), details); });
  }

  void emit_kind(const For& loop) {
    if (loop.kind == LoopKind::serial) return emit_serial_loop(loop);
    if (loop.kind != LoopKind::gpu_threads) internal_error("a loop was not lowered");
    Value* takes_part = loop.end->payload == threads_ ? b_.getTrue() : b_.CreateICmpULT(thread_, evaluate(loop.end));
    b_.when(takes_part, [&] { emit_with(loop.variable, thread_, loop.body); });
  }

  void emit_kind(const Block& list) {
    for (const BufferRef& buffer : list.buffers) scope_.buffers[buffer.get()] = {memory_for(buffer)};
    for (const Stmt& statement : list.statements) emit(statement);
  }

  Value* memory_for(const BufferRef& buffer) {
    if (buffer->memory == Memory::local) {
      llvm::AllocaInst* memory = b_.stack_memory(constant_bytes(*buffer), widest_access_bytes);
      memory->setName(identifier(buffer->name));
      // This costs nothing, and tells LLVM that no value survives from the last iteration.
      b_.CreateMemSet(memory, llvm::UndefValue::get(b_.getInt8Ty()), constant_bytes(*buffer), memory->getAlign());
      return memory;
    }
    auto* variable = new llvm::GlobalVariable(
        *b_.function()->getParent(), llvm::ArrayType::get(b_.getInt8Ty(), 0), false, llvm::GlobalValue::ExternalLinkage,
        nullptr, "shared." + identifier(buffer->name), nullptr, llvm::GlobalValue::NotThreadLocal, nvvm::shared_space);
    variable->setAlignment(llvm::Align(widest_access_bytes));
    return kernel_.shared.emplace_back(buffer, variable).variable;
  }

  void emit_kind(const Store& store) { emit_thread_store(b_, scope_, store); }

  void emit_kind(const WarpCall& call) {
    emit_warp_call(b_, scope_, call);
    if (call.kind == WarpCall::Kind::shuffle_down && call.operands[1].as_int() == 1) after_meeting();
  }

  void emit_kind(const Sync& sync) {
    switch (sync.kind) {
      case Sync::Kind::barrier:
        nvvm::meet(b_, ThreadStop::barrier, b_.getVoidTy(),
                   Values(nvvm::barriers_have_numbers ? 1 : 0, b_.getInt32(0)));
        return after_meeting();
      case Sync::Kind::commit: nvvm::call(b_, nvvm::commit, b_.getVoidTy()); return;
      case Sync::Kind::wait: nvvm::call(b_, nvvm::wait, b_.getVoidTy(), {b_.getInt32(sync.pending)}); return;
    }
  }

  static void emit_kind(const Prefetch& /*hint*/) { is_not_for_gpu(); }
  static void emit_kind(const Produce& /*stage*/) { is_not_for_gpu(); }
  static void emit_kind(const Count& /*count*/) { is_not_for_gpu(); }
  static void emit_kind(const CallRoutine& /*call*/) { is_not_for_gpu(); }
  static void emit_kind(const Allocate& /*allocate*/) { is_not_for_gpu(); }
  static void emit_kind(const CallUnit& /*call*/) { is_not_for_gpu(); }
  static void is_not_for_gpu() { internal_error("only a CPU has this statement"); }

  KernelFunction& kernel_;
  Value* record_;
  int64_t threads_;
  Value* thread_;
};

// The assembler must know the threads of a block, to leave each few enough registers.
void declare_threads(llvm::Function& function, int64_t threads) {
#if LLVM_VERSION_MAJOR >= 21
  function.addFnAttr("nvvm.maxntid", std::to_string(threads));
#else
  llvm::LLVMContext& context = function.getContext();
  llvm::Constant* count = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), threads);
  function.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(
          llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, "maxntidx"),
                                      llvm::ValueAsMetadata::get(count)}));
#endif
}

}  // namespace

std::string kernel_symbol(const Unit& unit) {
  return fmt::format("taut_{}_{:016x}{:016x}", identifier(unit.name), unit.hash[0], unit.hash[1]);
}

KernelFunction emit_kernel_function(ModuleState& module, const Unit& unit) {
  if (!unit.launch) internal_error(unit.name + " is not for a GPU");
  llvm::LLVMContext& context = module.module.getContext();
  llvm::Type* pointer = llvm::PointerType::get(context, nvvm::global_space);
  std::vector<llvm::Type*> types{pointer};
  types.resize(2 + unit.variables.size(), llvm::Type::getInt64Ty(context));
  types.resize(types.size() + unit.buffers.size(), pointer);
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), types, false),
                             llvm::Function::ExternalLinkage, kernel_symbol(unit), module.module);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->setDoesNotThrow();
  declare_threads(*function, unit.launch->threads);

  Scope scope{unit};
  llvm::Argument* parameter = function->getArg(1);
  for (const Node* variable : unit.variables) scope.variables[variable] = ++parameter;
  for (const BufferRef& buffer : unit.buffers) {
    scope.buffers[buffer.get()] = {++parameter};
    parameter->setName(identifier(buffer->name));
    // Other threads write the rest, and LLVM would move its accesses past barriers if it took those to be free of
    // aliases.
    if (std::ranges::count(effects_of(unit.body).writes, buffer) > 0) continue;
    parameter->addAttr(llvm::Attribute::NoAlias);
    parameter->addAttr(llvm::Attribute::ReadOnly);
  }
  KernelFunction kernel{function};
  Builder b(module, function);
  ThreadEmitter(b, scope, *unit.launch, kernel).emit(unit.body);
  b.CreateRetVoid();
  return kernel;
}

}  // namespace taut::detail
