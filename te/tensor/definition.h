// What a Tensor refers to.
#pragma once

#include <taut/operator.h>
#include <taut/tensor.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "te/arith/facts.h"
#include "te/expr/node.h"
#include "te/expr/walk.h"

namespace taut::detail {

// A reducer at given types. Vectors other than `finish` have one entry per member of the state.
struct Fold {
  std::vector<Expr> identity;  // Empty for a scatter.
  std::vector<Expr> state;     // Variables.
  std::vector<Expr> incoming;  // Variables.
  std::vector<Expr> combine;   // The next state, over `state` and `incoming`.
  std::vector<Expr> finish;    // The results, over `state`.
  Algebra algebra = Algebra::sequential;

  std::vector<Expr> apply(const std::vector<Expr>& present, const std::vector<Expr>& values) const;
  std::vector<Expr> results(const std::vector<Expr>& last) const;
};

struct ReduceRange {
  Axis axis;
  Expr begin, end;  // May use data, the tensor's axes and earlier reduction axes.

  // Not max(end - begin, 0): for data that difference could wrap round to a large count.
  Expr extent() const { return max(end, begin) - begin; }
};

// How the elements of a tensor come about. A schedule keeps a copy of its own, which caches and rfactor change.
struct Formula {
  enum class Kind : uint8_t {
    input,      // A placeholder, or a constant if it has `data`.
    map,        // values[r] is result r at `axes`.
    reduction,  // `fold` takes in `values` wherever `where` holds, over `ranges`.
    scatter,    // A copy of inputs[0]; then over `ranges`, `fold` takes values[0] into the element at `targets`.
    external,   // `function` computes it from the whole of `inputs`.
  };

  Kind kind = Kind::input;
  std::vector<Axis> axes = {};
  std::vector<ReduceRange> ranges = {};
  std::vector<Expr> values = {};
  Expr where = boolean(true);
  Fold fold = {};
  std::vector<Expr> targets = {};
  std::vector<Tensor> inputs = {};
  ExternFunction function = {};
  Array data = {};

  // Whether it comes from `compute`, and so has a loop for each axis.
  bool is_per_element() const { return kind == Kind::map || kind == Kind::reduction; }

  // These refuse a number out of range, in the name of the tensor or stage that asks.
  Axis axis(int64_t d, const std::string& name, Location caller) const;
  Axis reduce_axis(int64_t d, const std::string& name, Location caller) const;

  // All its expressions that may read a tensor or use a size.
  std::vector<Expr> expressions() const;
  // Replaces each of them.
  void transform(Rewriter rewriter);
  // The same formula over axes of its own.
  Formula with_new_axes() const;
  // The tensors that it reads, each once. One that is part of an index comes before the one it indexes.
  std::vector<Tensor> sources() const;
};

// The payload of Op::reduce, until `compute` unpacks it.
struct Reduction : Symbol {
  using Symbol::Symbol;

  Formula formula;
};

// One or more tensors of one shape that are computed together.
struct Definition : Symbol {
  using Symbol::Symbol;

  std::vector<Expr> shape;
  std::vector<DType> types;        // One per result.
  std::vector<std::string> names;  // Likewise.
  Formula formula;
  Location where;
  std::vector<KnownRange> known;        // One per result.
  std::map<int, Operation> operations;  // By result, for those that an operator gives.

  // Of all its results together.
  int bytes_per_element() const;
};

// The extents as simplified i64 expressions, if they are legal.
std::vector<Expr> checked_shape(const std::string& name, const std::vector<Expr>& shape, Location where);

// Checks the shape and the formula's variables, and gives one tensor per type.
std::vector<Tensor> define(std::string name, const std::vector<Expr>& shape, std::vector<DType> types, Formula formula,
                           Location where);

// An unchecked read with i64 indices, and the tensor that such a node reads.
Expr read(const Tensor& tensor, std::vector<Expr> indices);
Tensor tensor_of(const Expr& read);

Expr lies_within(const std::vector<Expr>& indices, const std::vector<Expr>& shape);

std::vector<Axis> new_axes(size_t rank);
inline std::vector<Expr> as_exprs(const std::vector<Axis>& axes) { return {axes.begin(), axes.end()}; }

}  // namespace taut::detail
