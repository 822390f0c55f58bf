// The ways to number the elements that one read touches.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// Gives the elements that an access reads, along some axes, coordinates that lie close together.
struct Chart {
  struct Coordinate {
    Expr variable;
    Expr value;  // Over the access's loops.
  };

  std::vector<Coordinate> coordinates;  // Outermost first.
  std::vector<Expr> indices;            // One per axis, over the coordinates' variables and the outer loops.
};

// Makes the charts of one region. Charts of two reads that have the same `indices` can share a run.
class Atlas {
 public:
  // `outer` is the number of loops around the stage, and `facts` what is known there.
  Atlas(const std::vector<Expr>& shape, size_t outer, const Facts& facts)
      : shape_(shape), outer_(outer), facts_(facts) {}

  // The indices themselves.
  Chart box(const Access& access, const std::vector<int>& axes);

  // The inner loops that the indices use. Loops that enter only as k * u + v, and overlap or abut, become one.
  std::optional<Chart> slots(const Access& access, const std::vector<int>& axes);

  // Strided parts of the flat index. It sees a tile that wraps round a row as the one run that it is.
  std::optional<Chart> flat(const Access& access, const std::vector<int>& axes);

  // The flat index itself, which any reads can share.
  std::optional<Chart> span(const Access& access, const std::vector<int>& axes);

  // The row-major position of the indices along these axes.
  Expr flatten(const std::vector<Expr>& indices, const std::vector<int>& axes) const;

 private:
  const Expr& variable(int axis, size_t number);
  std::vector<Expr> unflatten(Expr position, const std::vector<int>& axes) const;

  const std::vector<Expr>& shape_;
  size_t outer_;
  const Facts& facts_;
  std::map<std::pair<int, size_t>, Expr> variables_;
};

}  // namespace taut::detail
