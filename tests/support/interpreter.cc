#include "tests/support/interpreter.h"

#include <dlfcn.h>

#include <stdexcept>

#include "te/tensor/definition.h"

namespace taut::test {
namespace {

using detail::Node;
using detail::Op;

Scalar constant_value(const Expr& e) {
  return is_float(e->type) ? Scalar{.real = std::bit_cast<double>(e->payload)} : Scalar{.integer = e->payload};
}

Tensor tensor_read_by(const Expr& read) {
  return {std::static_pointer_cast<const detail::Definition>(read->symbol), static_cast<int>(read->payload)};
}

Scalar call(const Node& node, std::span<const Scalar* const> arguments) {
  void* function = dlsym(RTLD_DEFAULT, node.symbol->name.c_str());
  if (function != nullptr && arguments.size() == 1 && node.operands[1]->type == node.type) {
    const Scalar& x = *arguments[0];
    if (node.type == DType::f32) {
      return {.real = reinterpret_cast<float (*)(float)>(function)(static_cast<float>(x.real))};
    }
    if (node.type == DType::f64) return {.real = reinterpret_cast<double (*)(double)>(function)(x.real)};
    if (node.type == DType::i64) return {.integer = reinterpret_cast<int64_t (*)(int64_t)>(function)(x.integer)};
  }
  throw std::logic_error("the reference calls only functions from f32, f64 or i64 to the same: " + node.symbol->name);
}

}  // namespace

Scalar Table::get(int64_t position) const {
  if (const auto found = faults.find(position); found != faults.end()) return {.fault = found->second};
  return element_of(values, position);
}

void Table::set(int64_t position, const Scalar& value) {
  set_element(values, position, value);
  if (value.fault) {
    faults[position] = value.fault;
  } else if (!faults.empty()) {
    faults.erase(position);
  }
}

int64_t Table::position_of(std::span<const Scalar* const> indices) const {
  int64_t position = 0;
  for (size_t d = 0; const int64_t extent : values.shape()) {
    const int64_t index = indices[d++]->integer;
    if (index < 0 || index >= extent) return -1;
    position = position * extent + index;
  }
  return position;
}

Interpreter::Interpreter(const std::vector<Expr>& roots, Environment& environment) : environment_(environment) {
  std::unordered_map<Expr, const Scalar*> places;  // Where each node's value will lie.
  const auto place = [&](const Expr& e) -> const Scalar* {
    if (e->op == Op::constant) return &constants_.emplace_back(constant_value(e));
    if (e->op == Op::variable) return &environment.variables[e];
    Instruction& instruction = instructions_.emplace_back(Instruction{.expr = e});
    for (const Expr& operand : e->operands) instruction.operands.push_back(places.at(operand));
    if (e->op == Op::read) instruction.table = &environment.tables.at(tensor_read_by(e));
    return &instruction.result;
  };

  // Operands come before their users. This does not recurse, as an expression may be very deep.
  for (std::vector<Expr> pending = roots; !pending.empty();) {
    const Expr e = pending.back();
    const size_t waiting = pending.size();
    for (const Expr& operand : e->operands) {
      if (!places.contains(operand)) pending.push_back(operand);
    }
    if (pending.size() > waiting) continue;
    if (!places.contains(e)) places.emplace(e, place(e));
    pending.pop_back();
  }
  for (const Expr& root : roots) results_.push_back(places.at(root));
}

std::span<const Scalar* const> Interpreter::run() {
  for (Instruction& instruction : instructions_) {
    const Node& node = *instruction.expr.shared();
    instruction.result = detail::is_effect(node.op) ? effect(instruction)
                                                    : operate(node, instruction.operands, environment_.inexactness);
  }
  return results_;
}

Scalar Interpreter::effect(const Instruction& instruction) {
  const Node& node = *instruction.expr.shared();
  const Scalar& guard = *instruction.operands[0];
  if (guard.fault) return guard;
  if (guard.integer == 0) return {.integer = node.op == Op::check ? 1 : 0};

  const auto operands = std::span(instruction.operands).subspan(1);
  if (node.op == Op::check) {
    const Scalar& condition = *operands[0];
    return condition.fault || condition.integer != 0 ? condition : Scalar{.fault = &node};
  }
  for (const Scalar* operand : operands) {
    if (operand->fault) return *operand;
  }
  if (node.op == Op::call) return call(node, operands);
  if (node.op != Op::read) throw std::logic_error("the reference has no effect " + std::string(op_name(node.op)));
  const int64_t position = instruction.table->position_of(operands);
  return position < 0 ? Scalar{.fault = &node} : instruction.table->get(position);
}

Scalar value_of(const Expr& e, Environment& environment) { return *Interpreter({e}, environment).run()[0]; }

}  // namespace taut::test
