#include "codegen/outlining.h"

#include <llvm/ADT/SetVector.h>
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
  llvm::LLVMContext& context = shared_.module.getContext();
  parameters.insert(parameters.begin(), llvm::PointerType::getUnqual(context));
  auto* type = llvm::FunctionType::get(llvm::Type::getInt32Ty(context), parameters, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::InternalLinkage, name, shared_.module);
  function->setDoesNotThrow();
  return function;
}

llvm::Function* Functions::merge(llvm::Function* function) {
  const auto [kept, is_new] = distinct_.insert(function);
  if (!is_new) function->eraseFromParent();
  return *kept;
}

void Functions::call_in_order(Builder& b, std::span<const Step> steps) {
  constexpr size_t group_size = 64;
  if (steps.size() > group_size) {
    std::vector<Step> groups;
    for (size_t first = 0; first < steps.size(); first += group_size) {
      groups.push_back(combine(steps.subspan(first, std::min(group_size, steps.size() - first))));
    }
    return call_in_order(b, groups);
  }
  for (auto [function, arguments] : steps) {
    arguments.insert(arguments.begin(), b.call_state());
    b.propagate_failure(b.CreateCall(function, arguments));
  }
}

Step Functions::combine(std::span<const Step> steps) {
  llvm::SetVector<Value*, Values> passed;
  for (const Step& step : steps) passed.insert(step.arguments.begin(), step.arguments.end());
  std::vector<llvm::Type*> types;
  std::ranges::transform(passed, std::back_inserter(types), &Value::getType);
  llvm::Function* group = declare("group", types);

  std::vector<Step> inner(steps.begin(), steps.end());
  for (Step& step : inner) {
    for (Value*& argument : step.arguments) {
      argument = group->getArg(1 + (llvm::find(passed, argument) - passed.begin()));
    }
  }
  Builder b(shared_, group);
  call_in_order(b, inner);
  b.CreateRet(b.getInt32(0));
  return {.function = merge(group), .arguments = passed.takeVector()};
}

}  // namespace taut::detail
