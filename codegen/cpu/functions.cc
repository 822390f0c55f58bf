#include "codegen/cpu/functions.h"

#include "codegen/cpu/convention.h"
#include "codegen/cpu/frame.h"
#include "codegen/cpu/statements.h"
#include "codegen/expressions.h"
#include "codegen/streams.h"
#include "codegen/symbols.h"
#include "runtime/array.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

// The message of taut_fail. A shipped kernel should not quote the source lines of whoever built it.
std::string exported_message(const Failure& failure) {
  const auto& [cause, state, hint] = failure.message;
  const Location place = failure.where.is_cpp() ? Location() : failure.where;
  const std::string start =
      (place.is_known() ? place.text() + ": " : "") + (failure.is_internal ? internal_prefix : "");
  return Error({}, escape_braces(start) + cause, state, escape_braces(hint)).what();
}

// One word for each label: a text, or the number by which this process knows a failure.
Value* label_table(Builder& b, const std::vector<Label>& labels) {
  std::vector<llvm::Constant*> words;
  for (const Label& label : labels) {
    words.push_back(match(
        label, [&](const std::string& name) { return b.text(name); },
        [&](const Failure& failure) -> llvm::Constant* {
          return b.is_exported() ? b.text(exported_message(failure)) : b.getInt64(words.size());
        }));
  }
  if (words.empty()) return llvm::ConstantPointerNull::get(b.getPtrTy());
  return add_data(*b.function()->getParent(), llvm::ConstantStruct::getAnon(words));
}

// The entry takes two arrays of TautArray, each of which is two words: the data and the shape.
void bind_arrays(Builder& b, Scope& scope, const LoopProgram& program) {
  Value* arguments = b.function()->getArg(1);
  Value* constants = b.function()->getArg(2);
  for (size_t word = 0; const Parameter& parameter : program.parameters) {
    const Buffer& buffer = *parameter.buffer;
    const BufferAddress& data = scope.buffers[&buffer] = {arguments, word};
    if (effects_of(program.body).uses(buffer.skew)) {  // How many elements into a cache line the array starts.
      Value* bytes = b.CreateAnd(b.CreatePtrToInt(data.get(b), b.getInt64Ty()), cache_line_bytes - 1);
      scope.variables[buffer.skew.shared().get()] = b.CreateLShr(bytes, llvm::Log2_32(byte_size(buffer.type)));
    }
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      const Expr& extent = parameter.shape[axis];
      if (extent->op != Op::variable) continue;
      Value* shape = b.word_at(b.getPtrTy(), arguments, word + 1);
      scope.variables[extent.shared().get()] = b.word_at(b.getInt64Ty(), shape, axis);
    }
    word += 2;
  }
  for (size_t k = 0; k < program.constants.size(); ++k) {
    scope.buffers[program.constants[k].buffer.get()] = {constants, 2 * k};
  }
}

}  // namespace

void emit_unit(ModuleState& module, const Unit& unit) {
  Builder b(module, function_for_body(module, unit));
  Scope scope = bind_parameters(b.function(), unit);
  emit_frame(b, scope, /*in_table=*/false, [&](const auto& slots) { emit_statement(b, scope, slots, unit.body); });
  b.CreateRet(b.getInt32(0));
  fence_streams(b);
}

void emit_host(ModuleState& module, const LoopProgram& program) {
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.module.getContext());
  Builder b(module, declare_function(module.module, entry_symbol, {pointer, pointer}));
  skip_optimization(b.function());
  Scope scope{.unit = program.host, .labels = label_table(b, program.labels)};
  bind_arrays(b, scope, program);
  emit_statement(b, scope, {}, program.preconditions);
  b.when(ExpressionEmitter(b, scope)(program.has_work), [&] {
    emit_frame(b, scope, /*in_table=*/true,
               [&](const auto& slots) { emit_statement(b, scope, slots, program.host.body); });
  });
  b.CreateRet(b.getInt32(0));
}

void emit_program(ModuleState& module, const LoopProgram& program) {
  for (const auto& unit : program.units) {
    emit_unit(module, *unit);
    function_of(module.module, *unit)->setLinkage(llvm::Function::InternalLinkage);
  }
  emit_host(module, program);
}

}  // namespace taut::detail
