// Turns the function of a GPU's thread into a coroutine for the CPU. Its arithmetic stays as it is.
//
//   x = load shared, p                       real = taut_simulate_load(thread, site, p, 4, 4);  if (!real) finish
//                              becomes       x = load real
//   barrier                                  taut_simulate_stop(thread, site, barrier);  suspend
#include "codegen/gpu/simulated_code.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "codegen/gpu/instructions.h"

namespace taut::detail {
namespace {

// From LLVM 22 on, accesses with gaps between them become one vector under a constant mask. The simulator checks what
// each lane touches.
void split_masked_access(llvm::IntrinsicInst& call) {
  const bool stores = call.getIntrinsicID() == llvm::Intrinsic::masked_store;
  const unsigned address = stores ? 1 : 0, last = call.arg_size() - 1;
  const auto* mask = llvm::dyn_cast<llvm::Constant>(call.getArgOperand(stores ? last : last - 1));
  if (mask == nullptr) internal_error("the simulated device lacks masks that vary");
  Value* values = call.getArgOperand(stores ? 0 : last);
  const auto* type = llvm::cast<llvm::FixedVectorType>(values->getType());
  llvm::IRBuilder<> b(&call);
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    if (mask->getAggregateElement(lane)->isNullValue()) continue;
    const uint64_t offset = uint64_t{lane} * type->getScalarSizeInBits() / 8;
    Value* place = b.CreateConstGEP1_64(b.getInt8Ty(), call.getArgOperand(address), offset);
    const llvm::Align alignment = llvm::commonAlignment(call.getParamAlign(address).valueOrOne(), offset);
    if (stores) {
      b.CreateAlignedStore(b.CreateExtractElement(values, lane), place, alignment);
    } else {
      values = b.CreateInsertElement(values, b.CreateAlignedLoad(type->getElementType(), place, alignment), lane);
    }
  }
  if (!stores) call.replaceAllUsesWith(values);
  call.eraseFromParent();
}

void split_masked_accesses(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    const auto id = call != nullptr ? call->getIntrinsicID() : llvm::Intrinsic::not_intrinsic;
    if (id == llvm::Intrinsic::masked_load || id == llvm::Intrinsic::masked_store) split_masked_access(*call);
  }
}

class SimulatorRewriter {
 public:
  explicit SimulatorRewriter(llvm::Function& kernel)
      : module_(*kernel.getParent()), b_(module_.getContext()), start_(new_function("start", b_.getPtrTy(), 2)) {
    start_->splice(start_->end(), &kernel);
    for (llvm::Instruction& instruction : llvm::instructions(*start_)) original_.push_back(&instruction);
    b_.SetInsertPoint(start_->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    for (llvm::Argument& argument : kernel.args()) {
      Value* word = b_.CreateConstGEP1_64(b_.getInt64Ty(), start_->getArg(1), argument.getArgNo());
      argument.replaceAllUsesWith(b_.CreateLoad(argument.getType(), word));
    }
    begin_coroutine();
  }

  // The words of a TautSimulatedCode, up to its buffers.
  std::vector<llvm::Constant*> rewrite() {
    for (llvm::Instruction* instruction : original_) {
      b_.SetInsertPoint(instruction);
      if (llvm::isa<llvm::ReturnInst>(instruction)) {
        b_.CreateBr(leave_);
        instruction->eraseFromParent();
      } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(instruction)) {
        rewrite_call(*call);
      } else if (instruction->mayReadOrWriteMemory()) {
        rewrite_access(*instruction);
      }
    }
    llvm::Function* resume = new_function("resume", b_.getVoidTy(), 1);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", resume));
    intrinsic(llvm::Intrinsic::coro_resume, {resume->getArg(0)});
    b_.CreateRetVoid();
    return {start_, resume, b_.getInt64(sites_)};
  }

 private:
  llvm::Function* new_function(const char* name, llvm::Type* result, size_t pointers) {
    auto* type = llvm::FunctionType::get(result, std::vector<llvm::Type*>(pointers, b_.getPtrTy()), false);
    return llvm::Function::Create(type, llvm::Function::InternalLinkage, name, module_);
  }

  Value* intrinsic(llvm::Intrinsic::ID id, const Values& arguments, llvm::ArrayRef<llvm::Type*> types = {}) {
    return b_.CreateIntrinsic(id, types, arguments);
  }
  Value* no_token() { return llvm::ConstantTokenNone::get(b_.getContext()); }
  Value* number(Value* address) { return b_.CreatePtrToInt(address, b_.getInt64Ty()); }
  Value* next_site() { return b_.getInt64(sites_++); }
  Value* field(size_t offset) { return b_.CreateConstGEP1_64(b_.getInt8Ty(), start_->getArg(0), offset); }
  Value* register_at(size_t k) { return field(offsetof(TautThread, registers) + (4 * k)); }

  Value* hook(const std::string& name, llvm::Type* result, Values arguments) {
    arguments.insert(arguments.begin(), start_->getArg(0));
    std::vector<llvm::Type*> types;
    std::ranges::transform(arguments, std::back_inserter(types), &Value::getType);
    return b_.CreateCall(
        module_.getOrInsertFunction("taut_simulate_" + name, llvm::FunctionType::get(result, types, false)), arguments);
  }

  void begin_coroutine() {
    start_->setPresplitCoroutine();
    skip_optimization(start_);  // The time goes to the simulator's checks.
    Value* null = llvm::ConstantPointerNull::get(b_.getPtrTy());
    Value* id = intrinsic(llvm::Intrinsic::coro_id, {b_.getInt32(0), null, null, null});
    Value* memory = hook("frame", b_.getPtrTy(), {intrinsic(llvm::Intrinsic::coro_size, {}, b_.getInt64Ty())});
    Value* frame = intrinsic(llvm::Intrinsic::coro_begin, {id, memory});
    b_.SetInsertPoint(leave_ = llvm::BasicBlock::Create(b_.getContext(), "leave", start_));
    intrinsic(llvm::Intrinsic::coro_end, {frame, b_.getFalse(), no_token()});
    b_.CreateRet(frame);
  }

  // Goes on only where the condition holds. The builder stays before the instruction that it was before.
  void leave_unless(Value* condition) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* rest = before->splitBasicBlock(b_.GetInsertPoint());
    before->getTerminator()->eraseFromParent();
    llvm::IRBuilder<>(before).CreateCondBr(condition, rest, leave_);
    b_.SetInsertPoint(rest, rest->begin());
  }

  Value* address_from(const std::string& name, const Values& arguments) {
    Value* real = hook(name, b_.getPtrTy(), arguments);
    leave_unless(b_.CreateIsNotNull(real));
    return real;
  }

  void rewrite_access(llvm::Instruction& access) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&access);
    llvm::Use& address = access.getOperandUse(store != nullptr ? 1 : 0);
    const bool is_plain = store != nullptr || (llvm::isa<llvm::LoadInst>(access) && !access.isVolatile());
    Value* bytes = b_.getInt64(module_.getDataLayout().getTypeStoreSize(access.getAccessType()));
    if (address->getType()->getPointerAddressSpace() == 0) {
      auto* local = llvm::dyn_cast<llvm::AllocaInst>(llvm::getUnderlyingObject(address));
      if (local == nullptr) return;
      Value* size = b_.getInt64(module_.getDataLayout().getTypeAllocSize(local->getAllocatedType()));
      address_from("local", {b_.CreateGlobalString(local->getName()), local, size, address, bytes});
      return;
    }
    if (store != nullptr) b_.CreateAlignedStore(store->getValueOperand(), register_at(0), llvm::Align(4));
    Value* alignment = is_plain ? b_.getInt64(llvm::getLoadStoreAlignment(&access).value()) : bytes;
    const char* name = store != nullptr ? "store" : is_plain ? "load" : "atomic";
    address.set(address_from(name, {next_site(), number(address), bytes, alignment}));
  }

  void rewrite_call(llvm::CallInst& call) {
    const std::string_view name = call.getCalledFunction()->getName();
    if (!name.starts_with("llvm.nvvm.")) return;
    if (name == nvvm::thread_number || name == nvvm::block_number) {
      const size_t offset = name == nvvm::thread_number ? offsetof(TautThread, thread) : offsetof(TautThread, block);
      call.replaceAllUsesWith(b_.CreateLoad(b_.getInt32Ty(), field(offset)));
    } else if (name.starts_with(nvvm::copy) || name.starts_with(nvvm::wide_copy)) {
      Value* bytes = b_.getInt64(std::stoi(std::string(name.substr(name.rfind('.') + 1))));
      address_from("copy", {next_site(), number(call.getArgOperand(0)), number(call.getArgOperand(1)), bytes});
      next_site();
    } else if (name == nvvm::commit) {
      hook("commit", b_.getVoidTy(), {});
    } else if (name == nvvm::wait) {
      hook("wait", b_.getVoidTy(), {b_.CreateZExt(call.getArgOperand(0), b_.getInt64Ty())});
    } else {
      const auto* const meeting =
          std::ranges::find_if(nvvm::meetings, [&](const auto& known) { return known.second == name; });
      if (meeting == nvvm::meetings.end()) internal_error("the simulated device lacks " + std::string(name));
      stop_at(call, meeting->first);
    }
    call.eraseFromParent();
  }

  void stop_at(llvm::CallInst& call, ThreadStop reason) {
    const unsigned first = reason == ThreadStop::shuffle_down ? 1 : 0;  // Before its value comes a mask of all threads.
    for (unsigned k = first; k < call.arg_size(); ++k) {
      b_.CreateAlignedStore(call.getArgOperand(k), register_at(k - first), llvm::Align(4));
    }
    hook("stop", b_.getVoidTy(), {next_site(), b_.getInt64(static_cast<int64_t>(reason))});
    leave_unless(b_.CreateIsNull(intrinsic(llvm::Intrinsic::coro_suspend, {no_token(), b_.getFalse()})));
    if (!call.getType()->isVoidTy()) {
      call.replaceAllUsesWith(b_.CreateAlignedLoad(call.getType(), register_at(0), llvm::Align(4)));
    }
  }

  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  llvm::Function* start_;
  std::vector<llvm::Instruction*> original_;
  llvm::BasicBlock* leave_ = nullptr;
  int64_t sites_ = 0;
};

}  // namespace

void rewrite_for_simulator(const KernelFunction& kernel, const Unit& unit) {
  llvm::Module& module = *kernel.function->getParent();
  llvm::IRBuilder<> b(module.getContext());
  std::vector<llvm::Constant*> buffers;  // Five words for each TautSimulatedBuffer.
  const auto describe = [&](const Buffer& buffer, bool is_written, int64_t bytes) {
    buffers.insert(buffers.end(), {b.getInt64(byte_size(buffer.type)), b.getInt64(is_written ? 1 : 0),
                                   b.CreateGlobalString(buffer.name, "", 0, &module), b.getInt64(buffer.shared_offset),
                                   b.getInt64(bytes)});
  };
  for (const BufferRef& buffer : unit.buffers) {
    describe(*buffer, std::ranges::count(effects_of(unit.body).writes, buffer) > 0, 0);
  }
  uint64_t count = unit.buffers.size();
  for (const auto& [buffer, variable] : kernel.shared) {
    describe(*buffer, true, constant_bytes(*buffer));
    variable->replaceAllUsesWith(b.CreateIntToPtr(b.getInt64(simulated_address(++count)), variable->getType()));
    variable->eraseFromParent();
  }

  split_masked_accesses(*kernel.function);
  std::vector<llvm::Constant*> words = SimulatorRewriter(*kernel.function).rewrite();
  words.insert(words.end(),
               {b.getInt64(count), add_data(module, llvm::ConstantStruct::getAnon(b.getContext(), buffers))});
  kernel.function->eraseFromParent();
  llvm::GlobalVariable* code = add_data(module, llvm::ConstantStruct::getAnon(words));
  code->setName(kernel_symbol(unit));
  code->setLinkage(llvm::GlobalValue::ExternalLinkage);
}

}  // namespace taut::detail
