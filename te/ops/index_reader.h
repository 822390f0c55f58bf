// How a gather or a scatter reads its indices.
#pragma once

#include "te/ops/call.h"

namespace taut::op {

// Turns the elements of an index tensor into positions along the axes of the data that they pick from.
class IndexReader {
 public:
  // `extents` are those of the axes: one, except in the nd forms, where the last axis of the indices runs through them.
  // Refuses indices that are known to be wrong already.
  IndexReader(const Call& call, const Tensor& indices, Tuple extents, OutOfRange mode);

  // The position along extent k that the index at `at` stands for. It may lie outside, so use it only in `checked`.
  Expr position(const Tuple& at, size_t k = 0) const;
  // `value` where that position lies inside its axis, and an Error elsewhere.
  Expr checked(const Expr& value, const Tuple& at, size_t k = 0) const;

 private:
  void check_constants(const Tensor& source) const;
  template <class T>
  void check_constant(const Tensor& source, int64_t element, T value) const;

  const Call& call_;
  Tensor indices_;
  Tuple extents_;
  OutOfRange mode_;
};

}  // namespace taut::op
