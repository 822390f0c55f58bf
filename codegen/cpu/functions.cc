#include "codegen/cpu/functions.h"

#include "codegen/cpu/convention.h"
#include "codegen/cpu/frame.h"
#include "codegen/cpu/statements.h"
#include "codegen/expressions.h"
#include "codegen/gpu/device_code.h"
#include "codegen/gpu/host_side.h"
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
void bind_words(Builder& b, Scope& scope, const Parameter& parameter, size_t position) {
  for (size_t k = 0; const Expr& word : parameter.words()) {
    if (word->op == Op::variable) {
      Value* shape = b.word_at(b.getPtrTy(), b.function()->getArg(1), (2 * position) + 1);
      scope.variables[word.shared().get()] = b.word_at(b.getInt64Ty(), shape, k);
    }
    ++k;
  }
}

// Writes the symbolic extents that follow from the inputs to their places among those of all the outputs.
void write_shapes(Builder& b, Scope scope, const LoopProgram& program, Value* shapes) {
  for (size_t k = 0; k < program.parameters.size(); ++k) {
    if (!program.parameters[k].is_output) bind_words(b, scope, program.parameters[k], k);
  }
  for (size_t first = 0; const Parameter& output : program.parameters) {
    if (!output.is_output) continue;
    for (size_t word = first; const Expr& extent : output.shape_from_inputs.value_or(std::vector<Expr>())) {
      if (extent->op != Op::constant) b.CreateStore(ExpressionEmitter(b, scope)(extent), b.word_address(shapes, word));
      ++word;
    }
    first += output.shape.size();
  }
}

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
    bind_words(b, scope, parameter, word / 2);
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
  Builder b(module, declare_function(module.module, entry_symbol, {pointer, pointer, pointer}));
  skip_optimization(b.function());
  Scope scope{.unit = program.host, .labels = label_table(b, program.labels)};
  Value* shapes = b.function()->getArg(3);
  b.when(b.CreateIsNotNull(shapes), [&] { write_shapes(b, scope, program, shapes); });
  bind_arrays(b, scope, program);
  emit_statement(b, scope, {}, program.preconditions);
  Value* has_work = ExpressionEmitter(b, scope)(program.has_work);
  b.when(b.CreateAnd(b.CreateIsNull(shapes), has_work), [&] {
    if (program.target.device != Device::cpu) use_device_memory(b, scope, program);
    emit_frame(b, scope, /*in_table=*/true,
               [&](const auto& slots) { emit_statement(b, scope, slots, program.host.body); });
  });
  b.CreateRet(b.getInt32(0));
}

void emit_program(ModuleState& module, const LoopProgram& program) {
  for (const auto& unit : program.units) {
    if (unit->launch) {
      module.ptx[unit.get()] = device_code_of(*unit, program, std::nullopt);
      continue;
    }
    if (!function_of(module.module, *unit)->isDeclaration()) continue;  // An earlier program has it too.
    emit_unit(module, *unit);
    function_of(module.module, *unit)->setLinkage(llvm::Function::InternalLinkage);
  }
  emit_host(module, program);
}

}  // namespace taut::detail
