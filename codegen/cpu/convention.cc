#include "codegen/cpu/convention.h"

#include <fmt/format.h>

#include "codegen/expressions.h"

namespace taut::detail {
namespace {

// LLVM lets only a parameter be marked as free of aliases, so buffers are passed one by one, up to this many. Those
// that are written come first, and marking them is enough to tell LLVM that no store changes what is read from another.
constexpr size_t most_buffer_parameters = 64;

// Those after the TautCall and the range: the variables, the buffers, a table of any further buffers, and the labels.
std::vector<llvm::Type*> argument_types(llvm::LLVMContext& context, const Unit& unit) {
  std::vector<llvm::Type*> types(unit.variables.size(), llvm::Type::getInt64Ty(context));
  const size_t tables = unit.buffers.size() > most_buffer_parameters ? 2 : 1;
  const size_t pointers = std::min(unit.buffers.size(), most_buffer_parameters) + tables;
  types.resize(types.size() + pointers, llvm::PointerType::getUnqual(context));
  return types;
}

// The hash keeps two stages of one name apart.
std::string symbol_of(const Unit& unit) {
  return fmt::format("compute.{}.{:016x}{:016x}", identifier(unit.name), unit.hash[0], unit.hash[1]);
}

}  // namespace

llvm::Function* function_of(llvm::Module& module, const Unit& unit) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* i64 = llvm::Type::getInt64Ty(context);
  const std::vector<llvm::Type*> of_task{llvm::PointerType::getUnqual(context), i64, i64};
  return declare_function(module, symbol_of(unit), unit.is_task() ? of_task : argument_types(context, unit));
}

llvm::Function* function_for_body(ModuleState& module, const Unit& unit) {
  llvm::Function* named = function_of(module.module, unit);
  if (!unit.is_task()) return named;

  // The task's parameters are (call, closure, begin, end).
  Builder b(module, named);
  skip_optimization(named);
  Values arguments{b.call_state(), named->getArg(2), named->getArg(3)};
  std::vector<llvm::Type*> types{b.getInt64Ty(), b.getInt64Ty()};
  for (size_t word = 0; llvm::Type * type : argument_types(b.getContext(), unit)) {
    types.push_back(type);
    arguments.push_back(b.word_at(type, named->getArg(1), word++));
  }
  llvm::Function* body = declare_function(module.module, symbol_of(unit) + ".range", types);
  body->setLinkage(llvm::Function::InternalLinkage);
  b.CreateRet(b.CreateCall(body, arguments));
  return body;
}

Scope bind_parameters(llvm::Function* function, const Unit& unit) {
  Scope scope{unit};
  llvm::Argument* parameter = function->arg_begin();
  const auto next = [&](const std::string& name) {
    (++parameter)->setName(identifier(name));
    return parameter;
  };
  if (unit.is_task()) {
    for (const Expr& limit : {unit.begin, unit.end}) scope.variables[limit.shared().get()] = next(limit->symbol->name);
  }
  for (const Node* variable : unit.variables) scope.variables[variable] = next(variable->symbol->name);
  for (size_t k = 0; const BufferRef& buffer : unit.buffers) {
    if (k < most_buffer_parameters) {
      scope.buffers[buffer.get()] = {next(buffer->name)};
      parameter->addAttr(llvm::Attribute::NoAlias);  // Inputs may overlap, but nothing writes to them.
    } else {
      if (k == most_buffer_parameters) next("buffers");
      scope.buffers[buffer.get()] = {.pointer = parameter, .word = k - most_buffer_parameters};
    }
    ++k;
  }
  scope.labels = next("labels");
  return scope;
}

void emit_call(Builder& b, const Scope& scope, const CallUnit& call) {
  Values arguments;
  for (const Node* variable : call.arguments.variables) arguments.push_back(scope.variables.at(variable));
  const std::vector<BufferRef> buffers = call.arguments.buffers();
  const auto address_of = [&](size_t k) { return scope.buffers.at(buffers[k].get()).get(b); };
  for (size_t k = 0; k < std::min(buffers.size(), most_buffer_parameters); ++k) arguments.push_back(address_of(k));
  if (buffers.size() > most_buffer_parameters) {
    Value* table = b.reused_memory(StackUse::buffer_table, 8 * std::ssize(buffers));
    for (size_t k = most_buffer_parameters; k < buffers.size(); ++k) {
      b.CreateStore(address_of(k), b.word_address(table, k - most_buffer_parameters));
    }
    arguments.push_back(table);
  }
  arguments.push_back(b.word_address(scope.labels, call.first_label));

  llvm::Function* callee = function_of(*b.function()->getParent(), *call.unit);
  if (!call.unit->is_task()) {
    arguments.insert(arguments.begin(), b.call_state());
    return b.propagate_failure(b.CreateCall(callee, arguments));
  }
  ExpressionEmitter emit(b, scope);
  Value* begin = emit(call.begin);
  Value* end = emit(call.end);
  Value* closure = b.write_words(b.reused_memory(StackUse::closure, 8 * std::ssize(arguments)), arguments);
  b.propagate_failure(b.call_c("taut_parallel_for", b.getInt32Ty(), {b.call_state(), callee, closure, begin, end}));
}

}  // namespace taut::detail
