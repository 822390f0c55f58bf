#include "codegen/outlining.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <unordered_set>

namespace taut::detail {

Captures captures_of(const Stmt& stmt, const Scope& scope) {
  Captures captures;
  std::vector<Expr> expressions = all_expressions(stmt);
  for (const BufferRef& buffer : buffers_used(stmt)) {
    if (scope.buffers.contains(buffer.get())) {
      captures.buffers.push_back(buffer);
    } else {
      expressions.push_back(buffer->elements);
    }
  }
  visit(stmt, [&](const Stmt& inner) {
    const auto* call = inner.as<CallExtern>();
    if (call == nullptr) return;
    for (const ShapedBuffer& operand : llvm::concat<const ShapedBuffer>(call->inputs, call->outputs)) {
      llvm::append_range(expressions, operand.shape);
    }
  });
  std::unordered_set<const Node*> seen;
  for (const Expr& e : expressions) {
    for (const Node* variable : e->variables) {
      if (scope.variables.contains(variable) && seen.insert(variable).second) captures.variables.push_back(variable);
    }
  }
  return captures;
}

Values values_of(const Captures& captures, const Scope& scope) {
  Values values;
  for (const Node* variable : captures.variables) values.push_back(scope.variables.at(variable));
  for (const BufferRef& buffer : captures.buffers) values.push_back(scope.buffers.at(buffer.get()).pointer);
  return values;
}

Scope bind_parameters(llvm::Function* function, const Captures& captures) {
  Scope scope;
  llvm::Argument* parameter = function->arg_begin();
  for (const Node* variable : captures.variables) {
    (++parameter)->setName(label(variable->symbol->name));
    scope.variables[variable] = parameter;
  }
  for (const BufferRef& buffer : captures.buffers) {
    (++parameter)->setName(label(buffer->name));
    parameter->addAttr(llvm::Attribute::NoAlias);  // Inputs may overlap, but nothing writes to them.
    scope.buffers[buffer.get()] = {.pointer = parameter};
  }
  return scope;
}

std::string label(std::string name) {
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name.substr(0, 64);
}

llvm::Function* Functions::declare(const std::string& name, std::vector<llvm::Type*> parameters) {
  llvm::LLVMContext& context = module_.getContext();
  parameters.insert(parameters.begin(), llvm::PointerType::getUnqual(context));
  auto* type = llvm::FunctionType::get(llvm::Type::getInt32Ty(context), parameters, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::InternalLinkage, name, module_);
  function->setDoesNotThrow();
  return function;
}

llvm::Function* Functions::merge(llvm::Function* function) {
  const auto [kept, is_new] = distinct_.insert(function);
  if (!is_new) function->eraseFromParent();
  return *kept;
}

}  // namespace taut::detail
