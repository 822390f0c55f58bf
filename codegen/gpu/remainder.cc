// Long division in binary, each step of which is exact:
//
//   step = |y|;  while step * 2 <= |x|: step *= 2
//   rest = |x|;  while step >= |y|: if rest >= step: rest -= step;  step /= 2
#include "codegen/gpu/remainder.h"

namespace taut::detail {
namespace {

void define_remainder(ModuleState& module, llvm::Function* function) {
  function->setName("taut_" + function->getName().str());
  function->setLinkage(llvm::Function::InternalLinkage);
  llvm::LLVMContext& context = module.module.getContext();
  const auto new_block = [&](const char* name) { return llvm::BasicBlock::Create(context, name, function); };
  llvm::BasicBlock *entry = new_block("entry"), *growing = new_block("growing"), *dividing = new_block("dividing"),
                   *done = new_block("done");
  llvm::IRBuilder<> b(entry);
  llvm::Type* type = function->getReturnType();
  const auto number = [&](double value) { return llvm::ConstantFP::get(type, value); };
  Value* x = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, function->getArg(0));
  Value* y = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, function->getArg(1));
  Value* has_result =
      b.CreateAnd(b.CreateFCmpOLT(x, llvm::ConstantFP::getInfinity(type)), b.CreateFCmpOGT(y, number(0)));
  Value* at_once = b.CreateSelect(has_result, x, llvm::ConstantFP::getNaN(type));
  b.CreateCondBr(b.CreateAnd(has_result, b.CreateFCmpOLE(y, x)), growing, done);

  b.SetInsertPoint(growing);
  llvm::PHINode* first_step = b.CreatePHI(type, 2);
  Value* doubled = b.CreateFAdd(first_step, first_step);
  first_step->addIncoming(y, entry);
  first_step->addIncoming(doubled, growing);
  b.CreateCondBr(b.CreateFCmpOLE(doubled, x), growing, dividing);

  b.SetInsertPoint(dividing);
  llvm::PHINode *step = b.CreatePHI(type, 2), *rest = b.CreatePHI(type, 2);
  Value* less = b.CreateSelect(b.CreateFCmpOGE(rest, step), b.CreateFSub(rest, step), rest);
  step->addIncoming(first_step, growing);
  step->addIncoming(b.CreateFMul(step, number(0.5)), dividing);
  rest->addIncoming(x, growing);
  rest->addIncoming(less, dividing);
  b.CreateCondBr(b.CreateFCmpOGT(step, y), dividing, done);

  b.SetInsertPoint(done);
  llvm::PHINode* magnitude = b.CreatePHI(type, 2);
  magnitude->addIncoming(at_once, entry);
  magnitude->addIncoming(less, dividing);
  b.CreateRet(b.CreateBinaryIntrinsic(llvm::Intrinsic::copysign, magnitude, function->getArg(0)));
}

}  // namespace

void define_remainders(ModuleState& module) {
  for (const char* name : {"fmod", "fmodf"}) {
    if (llvm::Function* function = module.module.getFunction(name)) define_remainder(module, function);
  }
}

}  // namespace taut::detail
