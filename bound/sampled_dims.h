// Fits dims to samples of their values, where intervals are loose.
//
//   (x + x / 23) / 2, x = 10 * o + i, i < 10    takes 6 values from that at i = 0; intervals allow it 7
#pragma once

#include <optional>
#include <vector>

#include "bound/dims.h"
#include "bound/runs.h"
#include "bound/sample.h"

namespace taut::detail {

// For the dims of one group of axes. Each function takes a value for each access.
class SampledDims {
 public:
  SampledDims(const RunRequest& request, Accesses accesses, const std::vector<int>& axes);

  const RunRequest& request() const { return request_; }
  Accesses accesses() const { return accesses_; }

  // The origin and size that the samples suggest. Null if the values cannot be sampled.
  std::optional<Dim> guess(const std::vector<Expr>& values);
  // The same dim, but with the guess if that is smaller and can be proved.
  Dim tightened(Dim dim, const std::vector<Expr>& values);

 private:
  std::optional<Dim> from_origin(const Expr& origin, const std::vector<Expr>& values);
  Expr lowest_corner(size_t access, const Expr& value);

  const RunRequest& request_;
  Accesses accesses_;
  std::vector<Sample> samples_;  // One per access, or none.
};

}  // namespace taut::detail
