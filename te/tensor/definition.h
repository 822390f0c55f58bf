// What a Tensor refers to. A definition never changes once a user has it, so any thread and any schedule may share it.
#pragma once

#include <taut/operator.h>
#include <taut/tensor.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "te/arith/facts.h"
#include "te/tensor/formula.h"

namespace taut::detail {

// Where `meaning_of` keeps its result. A copy starts empty, since the copied definition may be about to change.
class LazyMeaning {
 public:
  LazyMeaning() = default;
  LazyMeaning(const LazyMeaning& /*other*/) {}
  LazyMeaning& operator=(const LazyMeaning&) = delete;
  ~LazyMeaning() { delete formula_.load(); }

 private:
  friend const Formula& meaning_of(const Definition& definition);
  mutable std::atomic<const Formula*> formula_ = nullptr;
};

struct TypedOperation;
// By result, for those that an operator gives.
using Operations = std::map<int, std::shared_ptr<const TypedOperation>>;

// One or more tensors of one shape that are computed together.
struct Definition : Symbol {
  using Symbol::Symbol;

  std::vector<Expr> shape;
  std::vector<DType> types;        // One per result.
  std::vector<std::string> names;  // Likewise.
  Formula formula;                 // As the user wrote it.
  LazyMeaning meaning;
  Location where;
  std::vector<KnownRange> known;  // One per result.
  Operations operations;
  bool is_hoisted = false;  // It was a reduction inside the body of its reader, and counts as a part of that.

  // Of all its results together.
  int bytes_per_element() const;
};

// The extents as simplified i64 expressions, if they are legal.
std::vector<Expr> checked_shape(const std::string& name, const std::vector<Expr>& shape, Location where);

// Checks the shape and the formula's variables, and gives one tensor per type.
std::vector<Tensor> define(std::string name, const std::vector<Expr>& shape, std::vector<DType> types, Formula formula,
                           Location where, Operations operations = {});

// The same for a stage that hoist_reductions makes.
std::vector<Tensor> define_hoisted(std::string name, const std::vector<Expr>& shape, std::vector<DType> types,
                                   Formula formula, Location where);

// Refuses the states of a recurrence. stages_of lists them, but most are not there when a stage would read them.
void check_is_readable(const Tensor& tensor, Location where);

// An unchecked read with i64 indices, and the tensor that such a node reads.
Expr read(const Tensor& tensor, std::vector<Expr> indices);
Tensor tensor_of(const Expr& read);

// The condition that each index is at least 0 and below its extent.
Expr lies_within(const std::vector<Expr>& indices, const std::vector<Expr>& shape);

}  // namespace taut::detail
