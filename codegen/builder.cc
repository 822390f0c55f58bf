#include "codegen/builder.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <bit>

#include "lower/ir.h"
#include "runtime/array.h"
#include "runtime/exhaustive.h"

namespace taut::detail {
namespace {

bool is_always(const Value* mask, bool truth) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant != nullptr && (truth ? constant->isAllOnesValue() : constant->isNullValue());
}

}  // namespace

unsigned lanes_of(const Value* value) {
  return is_vector(value) ? llvm::cast<llvm::FixedVectorType>(value->getType())->getNumElements() : 1;
}

llvm::Type* shaped_like(const Value* model, llvm::Type* element) { return model->getType()->getWithNewType(element); }

llvm::Constant* int_like(const Value* model, int64_t value) {
  llvm::Type* type = model->getType();
  return llvm::ConstantInt::get(type, llvm::APInt(64, value).trunc(type->getScalarSizeInBits()));
}

std::string identifier(std::string name) {
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name.substr(0, 64);
}

llvm::Function* declare_function(llvm::Module& module, const std::string& name, std::vector<llvm::Type*> parameters) {
  if (llvm::Function* known = module.getFunction(name)) return known;
  parameters.insert(parameters.begin(), llvm::PointerType::getUnqual(module.getContext()));
  auto* type = llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()), parameters, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  // A large frame then meets the guard page of a stack that is too small, and does not step over it.
  function->addFnAttr("probe-stack", "inline-asm");
  return function;
}

llvm::GlobalVariable* add_data(llvm::Module& module, llvm::Constant* value) {
  auto* data = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal("", value->getType()));
  data->setInitializer(value);
  data->setConstant(true);
  data->setLinkage(llvm::GlobalValue::PrivateLinkage);
  return data;
}

void skip_optimization(llvm::Function* function) {
  function->addFnAttr(llvm::Attribute::OptimizeNone);
  function->addFnAttr(llvm::Attribute::NoInline);
}

Builder::Builder(ModuleState& shared, llvm::Function* function)
    : IRBuilder(llvm::BasicBlock::Create(function->getContext(), "entry", function)),
      on_failure(llvm::BasicBlock::Create(Context, "failed", function)),
      shared_(shared),
      function_(function) {
  llvm::IRBuilder<>(on_failure).CreateRet(function->getReturnType()->isVoidTy() ? nullptr : getInt32(1));
}

llvm::Type* Builder::register_type(DType type) { return type == DType::boolean ? getInt1Ty() : memory_type(type); }

llvm::Type* Builder::memory_type(DType type) {
  switch (type) {
    case DType::boolean:
    case DType::i8:
    case DType::u8: return getInt8Ty();
    case DType::i16:
    case DType::u16:
    case DType::f16:
    case DType::bf16: return getInt16Ty();
    case DType::i32:
    case DType::u32: return getInt32Ty();
    case DType::i64:
    case DType::u64: return getInt64Ty();
    case DType::f32: return getFloatTy();
    case DType::f64: return getDoubleTy();
  }
  unreachable();
}

llvm::Constant* Builder::text(const std::string& characters) {
  llvm::Constant*& global = shared_.texts[characters];
  if (global == nullptr) global = CreateGlobalString(characters, "text");
  return global;
}

llvm::CallInst* Builder::call_c(const std::string& name, llvm::Type* result, const Values& arguments) {
  std::vector<llvm::Type*> types;
  std::ranges::transform(arguments, std::back_inserter(types), &Value::getType);
  return call_c(name, llvm::FunctionType::get(result, types, false), arguments);
}

llvm::CallInst* Builder::call_c(const std::string& name, llvm::FunctionType* type, const Values& arguments) {
  llvm::CallInst* call = CreateCall(shared_.module.getOrInsertFunction(name, type), arguments);
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::NoBuiltin);  // Or pow(x, 2) would round differently once x or 2 is known.
  return call;
}

Value* Builder::broadcast(Value* value, unsigned lanes) {
  return is_vector(value) || lanes == 1 ? value : CreateVectorSplat(lanes, value);
}

Values Builder::match_lanes(Values values) {
  unsigned lanes = 1;
  for (const Value* value : values) lanes = std::max(lanes, lanes_of(value));
  for (Value*& value : values) value = broadcast(value, lanes);
  return values;
}

Value* Builder::both(Value* a, Value* b) {
  if (is_always(a, true) || is_always(b, false)) return b;
  if (is_always(b, true) || is_always(a, false)) return a;
  return CreateAnd(match_lanes({a, b}));
}

Value* Builder::either(Value* a, Value* b) {
  if (is_always(a, false) || is_always(b, true)) return b;
  if (is_always(b, false) || is_always(a, true)) return a;
  return CreateOr(match_lanes({a, b}));
}

Value* Builder::choose(Value* condition, Value* if_true, Value* if_false) {
  const unsigned lanes = std::max({lanes_of(condition), lanes_of(if_true), lanes_of(if_false)});
  if (is_always(condition, true)) return broadcast(if_true, lanes);
  if (is_always(condition, false)) return broadcast(if_false, lanes);
  return CreateSelect(condition, broadcast(if_true, lanes), broadcast(if_false, lanes));
}

Value* Builder::lane_bits(Value* mask) {
  if (is_vector(mask)) {
    // Only a mask of a whole number of bytes becomes an integer in a few instructions.
    const unsigned lanes = lanes_of(mask);
    std::vector<int> padded(std::max(8U, std::bit_ceil(lanes)));
    for (unsigned lane = 0; lane < padded.size(); ++lane) padded[lane] = static_cast<int>(std::min(lane, lanes));
    if (padded.size() != lanes) mask = CreateShuffleVector(mask, int_like(mask, 0), padded);
    mask = CreateBitCast(mask, getIntNTy(padded.size()));
  }
  return CreateZExt(mask, getInt64Ty());
}

Value* Builder::any(Value* mask) {
  if (!is_vector(mask)) return mask;
  if (llvm::isa<llvm::Constant>(mask)) return getInt1(!is_always(mask, false));
  return CreateIsNotNull(lane_bits(mask));
}

Value* Builder::all(Value* mask) { return CreateNot(any(CreateNot(mask))); }

llvm::AllocaInst* Builder::stack_memory(int64_t bytes, int64_t alignment) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  llvm::AllocaInst* memory =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(getInt8Ty(), bytes));
  memory->setAlignment(llvm::Align(alignment));
  return memory;
}

llvm::AllocaInst* Builder::reused_memory(StackUse use, int64_t bytes, size_t number) {
  llvm::AllocaInst*& memory = reused_[{use, number}];
  if (memory == nullptr) memory = stack_memory(bytes, use == StackUse::spill ? cache_line_bytes : 8);
  if (std::cmp_less(memory->getAllocatedType()->getArrayNumElements(), bytes)) {
    memory->setAllocatedType(llvm::ArrayType::get(getInt8Ty(), bytes));
  }
  return memory;
}

Value* Builder::write_words(Value* table, const Values& words) {
  for (size_t i = 0; i < words.size(); ++i) CreateStore(words[i], word_address(table, i));
  return table;
}

Value* Builder::spill(Value* vector, size_t slot) {
  llvm::AllocaInst* memory = reused_memory(StackUse::spill, max_lanes * 8, slot);
  CreateAlignedStore(vector, memory, memory->getAlign());
  return memory;
}

Value* Builder::branch(Value* condition, llvm::function_ref<Value*()> then, llvm::function_ref<Value*()> otherwise) {
  std::vector<std::pair<Value*, llvm::BasicBlock*>> ends;
  const auto finish = [&](Value* value) { ends.emplace_back(value, GetInsertBlock()); };
  when(condition, [&] { finish(then()); }, [&] { finish(otherwise()); });
  if (ends.size() == 1) return ends[0].first;
  llvm::PHINode* joined = CreatePHI(ends[0].first->getType(), 2);
  for (const auto& [value, block] : ends) joined->addIncoming(value, block);
  return joined;
}

void Builder::when(Value* condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise) {
  if (is_always(condition, true)) return then();
  if (is_always(condition, false)) return otherwise();
  llvm::BasicBlock* then_block = new_block("then");
  llvm::BasicBlock* otherwise_block = new_block("otherwise");
  llvm::BasicBlock* after = new_block("after");
  CreateCondBr(condition, then_block, otherwise_block);
  for (const auto& [block, side] : {std::pair(then_block, then), std::pair(otherwise_block, otherwise)}) {
    SetInsertPoint(block);
    side();
    CreateBr(after);
  }
  SetInsertPoint(after);
}

void Builder::loop(Value* begin, Value* end, const std::string& name, llvm::function_ref<void(Value*)> body) {
  // Tested at the bottom, which is the form that LLVM hoists invariants from.
  when(CreateICmpSLT(begin, end), [&] {
    llvm::BasicBlock* top = new_block("loop");
    llvm::BasicBlock* before = CreateBr(top)->getParent();
    SetInsertPoint(top);
    llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2, name);
    counter->addIncoming(begin, before);
    body(counter);
    Value* next = CreateNSWAdd(counter, getInt64(1));
    counter->addIncoming(next, GetInsertBlock());
    llvm::BasicBlock* after = new_block("after");
    CreateCondBr(CreateICmpNE(next, end), top, after);
    SetInsertPoint(after);
  });
}

void Builder::for_each_lane(Value* mask, llvm::function_ref<void(Value*)> body) {
  Value* bits = lane_bits(mask);
  when(CreateIsNotNull(bits), [&] {
    llvm::BasicBlock* top = new_block("lanes");
    llvm::BasicBlock* before = CreateBr(top)->getParent();
    SetInsertPoint(top);
    llvm::PHINode* pending = CreatePHI(getInt64Ty(), 2);
    pending->addIncoming(bits, before);
    body(lowest_set_bit(pending));
    Value* rest = CreateAnd(pending, CreateSub(pending, getInt64(1)));  // Without that bit.
    pending->addIncoming(rest, GetInsertBlock());
    llvm::BasicBlock* after = new_block("after");
    CreateCondBr(CreateIsNotNull(rest), top, after);
    SetInsertPoint(after);
  });
}

void Builder::fail_if(Value* condition, llvm::function_ref<void()> report) {
  if (is_always(condition, false)) return;
  llvm::BasicBlock* failing = report ? new_block("report") : on_failure;
  llvm::BasicBlock* passed = new_block("passed");
  CreateCondBr(condition, failing, passed, llvm::MDBuilder(Context).createUnlikelyBranchWeights());
  if (report) {
    SetInsertPoint(failing);
    report();
    CreateBr(on_failure);
  }
  SetInsertPoint(passed);
}

}  // namespace taut::detail
