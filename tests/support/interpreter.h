// Evaluates expressions node by node. It shares no code with the simplifier or the lowering.
#pragma once

#include <taut/tensor.h>

#include <deque>
#include <unordered_map>
#include <vector>

#include "tests/support/scalar.h"

namespace taut::test {

// The elements of a tensor, of which some may have failed.
struct Table {
  Array values;
  std::unordered_map<int64_t, const detail::Node*> faults = {};

  Scalar get(int64_t position) const;
  void set(int64_t position, const Scalar& value);
  // The row-major position of these indices, or -1 if they lie outside.
  int64_t position_of(std::span<const Scalar* const> indices) const;
};

// What variables and tensors stand for.
struct Environment {
  std::unordered_map<Expr, Scalar> variables;
  std::unordered_map<Tensor, Table> tables;
  Inexactness inexactness = {};  // Of all that has been evaluated here.
};

// Expressions, laid out so that they can be evaluated many times as the variables change.
//
// Every node is evaluated, once. A failure is a value, which select, && and || drop on the side not taken.
class Interpreter {
 public:
  Interpreter(const std::vector<Expr>& roots, Environment& environment);

  // The present value of each root.
  std::span<const Scalar* const> run();

 private:
  struct Instruction {
    Expr expr;
    std::vector<const Scalar*> operands = {};
    const Table* table = nullptr;
    Scalar result = {};
  };

  static Scalar effect(const Instruction& instruction);

  Environment& environment_;
  std::deque<Scalar> constants_;
  std::deque<Instruction> instructions_;
  std::vector<const Scalar*> results_;
};

// The value of an expression that uses no variable but those given.
Scalar value_of(const Expr& e, Environment& environment);

}  // namespace taut::test
