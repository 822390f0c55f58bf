#include "codegen/calls.h"

#include "codegen/convert.h"
#include "codegen/symbols.h"

namespace taut::detail {
namespace {

// Runs `call` on the arguments of each lane where `guard` holds, and gives 0 in the others. All are in memory form. The
// vectors pass through the stack, so that one loop serves any number of lanes:
//
//   results[] = 0; xs[] = x; for each lane of guard: results[lane] = f(xs[lane])
Value* call_per_lane(Builder& b, Value* guard, const Values& arguments, llvm::Type* result,
                     llvm::function_ref<Value*(const Values&)> call) {
  Value* zero = llvm::Constant::getNullValue(shaped_like(guard, result));
  if (!is_vector(guard)) return b.branch(guard, [&] { return call(arguments); }, [&] { return zero; });

  Value* results = b.spill(zero, 0);
  Values spilled;
  for (Value* argument : arguments) {
    spilled.push_back(is_vector(argument) ? b.spill(argument, spilled.size() + 1) : nullptr);
  }
  b.for_each_lane(guard, [&](Value* lane) {
    Values scalars = arguments;
    for (size_t i = 0; i < scalars.size(); ++i) {
      llvm::Type* type = scalars[i]->getType()->getScalarType();
      if (spilled[i] != nullptr) scalars[i] = b.CreateLoad(type, b.lane_address(spilled[i], type, lane));
    }
    b.CreateStore(call(scalars), b.lane_address(results, result, lane));
  });
  return b.CreateAlignedLoad(zero->getType(), results, llvm::Align(8));
}

}  // namespace

Value* emit_extern_call(Builder& b, const Expr& call, const Values& operands, unsigned lanes) {
  const auto type_of = [&](size_t argument) { return call->operands[argument + 1]->type; };
  const auto call_with_scalars = [&](Values scalars) {
    for (size_t i = 0; i < scalars.size(); ++i) scalars[i] = from_memory(b, scalars[i], type_of(i));
    llvm::CallInst* result =
        b.call_c(std::string(extern_prefix) + call->symbol->name, b.register_type(call->type), scalars);
    result->addFnAttr(llvm::Attribute::NoMerge);
    for (unsigned i = 0; i < scalars.size(); ++i) {
      if (byte_size(type_of(i)) >= 4) continue;  // In C, the caller widens a narrower argument to an int.
      result->addParamAttr(i, is_signed_integer(type_of(i)) ? llvm::Attribute::SExt : llvm::Attribute::ZExt);
    }
    return to_memory(b, result, call->type);
  };
  Values arguments;
  for (size_t i = 0; i + 1 < operands.size(); ++i) arguments.push_back(to_memory(b, operands[i + 1], type_of(i)));
  Value* results =
      call_per_lane(b, b.broadcast(operands[0], lanes), arguments, b.memory_type(call->type), call_with_scalars);
  return from_memory(b, results, call->type);
}

Value* emit_libm_call(Builder& b, const std::string& name, const Values& operands) {
  llvm::Type* type = operands[0]->getType()->getScalarType();
  return call_per_lane(b, b.broadcast(b.getTrue(), lanes_of(operands[0])), operands, type, [&](const Values& scalars) {
    llvm::CallInst* result = b.call_c(type->isFloatTy() ? name + "f" : name, type, scalars);
    result->setDoesNotAccessMemory();  // Except errno, which no kernel reads.
    result->addFnAttr(llvm::Attribute::WillReturn);
    return result;
  });
}

}  // namespace taut::detail
