// LLVM's IRBuilder, with lanes and structured control flow.
//
// Inside a vector loop a value is a vector only if its lanes may differ; otherwise it stays a scalar. Booleans are i1.
// f16 and bf16 are i16, so that moving them changes no bit.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <taut/target.h>

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace taut::detail {

struct Unit;

using llvm::Value;
using Values = std::vector<Value*>;

inline bool is_vector(const Value* value) { return value->getType()->isVectorTy(); }

// 1 for a scalar.
unsigned lanes_of(const Value* value);

// The type with as many lanes as `model` has.
llvm::Type* shaped_like(const Value* model, llvm::Type* element);

// An integer constant of the same type as `model`.
llvm::Constant* int_like(const Value* model, int64_t value);

// A user's name as part of the name of a function or a register, where it is only for people to read.
std::string identifier(std::string name);

// A function that takes the TautCall and then these, and returns a TautStatus. The module may have it already.
llvm::Function* declare_function(llvm::Module& module, const std::string& name, std::vector<llvm::Type*> parameters);

// Constant data that only this module can see.
llvm::GlobalVariable* add_data(llvm::Module& module, llvm::Constant* value);

// For a function that only passes arguments on, on which LLVM should spend no time.
void skip_optimization(llvm::Function* function);

// What the functions of one module share.
struct ModuleState {
  llvm::Module& module;
  const Target& target;
  bool is_exported = false;
  std::unordered_map<std::string, llvm::Constant*> texts = {};
  std::unordered_map<const Unit*, std::string> ptx = {};  // For the host plan of a program for CUDA.
};

// The uses of stack memory that last only for a moment, so that a function needs one piece for each.
enum class StackUse : uint8_t { closure, buffer_table, spill };

// Builds one function, which takes the TautCall first and returns a TautStatus. One for a GPU does neither.
class Builder : public llvm::IRBuilder<> {
 public:
  Builder(ModuleState& shared, llvm::Function* function);

  const Instructions& instructions() const { return shared_.target.instructions; }
  int64_t vector_bytes() const { return shared_.target.vector_bytes; }
  bool has_mask_registers() const { return instructions().narrowest_masked_element == 1; }
  bool is_exported() const { return shared_.is_exported; }
  Device device() const { return shared_.target.device; }
  const std::string& ptx_of(const Unit& unit) const { return shared_.ptx.at(&unit); }
  llvm::Function* function() const { return function_; }
  Value* call_state() const { return function_->getArg(0); }

  // Of one value in a register, and of one element in memory, where a boolean is a byte.
  llvm::Type* register_type(DType type);
  llvm::Type* memory_type(DType type);

  // The address of a C string, which the module holds once.
  llvm::Constant* text(const std::string& characters);
  // Declares the function too. Given only the result's type, takes those of the parameters from the arguments.
  llvm::CallInst* call_c(const std::string& name, llvm::FunctionType* type, const Values& arguments);
  llvm::CallInst* call_c(const std::string& name, llvm::Type* result, const Values& arguments);

  // A scalar becomes a vector, and a vector stays as it is.
  Value* broadcast(Value* value, unsigned lanes);
  // If one is a vector, all become so.
  Values match_lanes(Values values);
  // The operands' lanes need not match. A constant that decides the matter leaves no instruction.
  Value* both(Value* a, Value* b);
  Value* either(Value* a, Value* b);
  Value* choose(Value* condition, Value* if_true, Value* if_false);

  // Of a mask: an i64 with one bit per lane, and whether any or all of them are set.
  Value* lane_bits(Value* mask);
  Value* any(Value* mask);
  Value* all(Value* mask);
  // Its position, in an integer that is not 0.
  Value* lowest_set_bit(Value* bits) { return CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, getTrue()); }

  // Lasts as long as the function's frame.
  llvm::AllocaInst* stack_memory(int64_t bytes, int64_t alignment);
  // The same memory for each such use in the function.
  llvm::AllocaInst* reused_memory(StackUse use, int64_t bytes, size_t number = 0);
  // A table is an array of words: pointers and i64s.
  Value* word_address(Value* table, size_t index) { return CreateConstGEP1_64(getInt64Ty(), table, index); }
  Value* word_at(llvm::Type* type, Value* table, size_t index) { return CreateLoad(type, word_address(table, index)); }
  Value* write_words(Value* table, const Values& words);
  // A new table on the stack, for a function to read.
  Value* pass_words(const Values& words) { return write_words(stack_memory(8 * std::ssize(words), 8), words); }
  // Puts a vector where `lane_address` can index it. Each `slot` holds one at a time.
  Value* spill(Value* vector, size_t slot);
  Value* lane_address(Value* spilled, llvm::Type* element, Value* lane) { return CreateGEP(element, spilled, lane); }

  llvm::BasicBlock* new_block(const char* name) { return llvm::BasicBlock::Create(Context, name, function_); }
  // Two forms of if-else. `branch` gives the value of the side that ran. A constant condition emits only one side.
  Value* branch(Value* condition, llvm::function_ref<Value*()> then, llvm::function_ref<Value*()> otherwise);
  void when(Value* condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise = [] {});
  void loop(Value* begin, Value* end, const std::string& name, llvm::function_ref<void(Value* counter)> body);
  // A loop over the lanes that are set in a mask, so that the code does not grow with their number.
  void for_each_lane(Value* mask, llvm::function_ref<void(Value* lane)> body);

  // Where the condition holds, runs `report` and leaves through `on_failure`.
  void fail_if(Value* condition, llvm::function_ref<void()> report = {});
  void propagate_failure(Value* status) { fail_if(CreateIsNotNull(status)); }
  llvm::BasicBlock* on_failure;  // It gives back the scratch memory that is held, and returns a failure.

 private:
  ModuleState& shared_;
  llvm::Function* function_;
  std::map<std::pair<StackUse, size_t>, llvm::AllocaInst*> reused_;
};

}  // namespace taut::detail
