// Scans: reductions that keep the result of each step.
#pragma once

#include <taut/tensor.h>

#include <initializer_list>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// A parameter that takes one tensor or several.
struct Tensors {
  Tensors() = default;
  Tensors(const Tensor& only) : all{only} {}
  Tensors(std::initializer_list<Tensor> all) : all(all) {}
  Tensors(std::vector<Tensor> all) : all(std::move(all)) {}

  std::vector<Tensor> all;
};

/// Where a scan starts, and which values each element takes in.
struct ScanOptions {
  /// It goes from the last element to the first.
  bool reverse = false;
  /// An element leaves its own value out.
  bool exclusive = false;
  /// The states to start from in place of the identity, as the last ones of a stream's previous block. There is one
  /// tensor for each member of the state, with the scan's shape but for its axis.
  Tensors initial = {};
};

/// Element t along `axis` is the reducer's result for the values 0 to t. `value` takes one Expr per axis, or one
/// `const std::vector<Expr>&`. The axis is a reduction loop, so the reducer's algebra decides how it can be scheduled.
Tensor scan(const Shape& shape, int64_t axis, const Reducer& reducer, const detail::IndexFunction<Expr>& value,
            const ScanOptions& options = {}, const Name& name = {}, Location where = Location::current());

/// The same for a reducer of tuples. It gives one tensor for each of the reducer's results.
std::vector<Tensor> scan_tuple(const Shape& shape, int64_t axis, const Reducer& reducer,
                               const detail::IndexFunction<Tuple>& values, const ScanOptions& options = {},
                               const Name& name = {}, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
