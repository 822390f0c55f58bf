// The values that an expression takes where its variables lie in ranges of numbers. With i in 10..19:
//
//   cast(i64, floor(cast(f32, i) * 0.5))    lies in 5..9
//   i + clamp(X(i), -2, 2)                  lies in 8..21
//
// Facts knows only integers, and only what holds for a whole tensor. An index that resamples is made of floats, and may
// come from a table or from another stage, so this follows those too.
#pragma once

#include <unordered_map>
#include <vector>

#include "te/tensor/definition.h"

namespace taut::detail {

// Both ends are included. A boolean is 0 or 1.
struct ValueRange {
  double low = 0, high = 0;
  bool may_be_nan = false;

  bool operator==(const ValueRange&) const = default;
};

class RangeFinder {
 public:
  RangeFinder(const std::vector<Expr>& variables, const std::vector<ValueRange>& ranges, int depth = 0);

  void bind(const Expr& variable, ValueRange range) { found_[variable.shared().get()] = range; }
  ValueRange of(const Expr& e);

 private:
  ValueRange unrounded(const Expr& e);
  ValueRange of_read(const Expr& read);

  std::unordered_map<const Node*, ValueRange> found_;
  int depth_;
};

}  // namespace taut::detail
