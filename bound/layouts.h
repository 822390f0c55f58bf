// The ways to number the elements that one read touches, so that their numbers lie close together.
//
// A layout is a change of variables. The reader works out coordinates from its loops, and the producer works out the
// element from the coordinates. In the examples `o` is a loop outside the stage, and `i` and `r` are inside it.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

using Accesses = std::span<const Access* const>;

// The layout of some reads, along some axes of their tensor. Reads whose layouts have the same `indices` can share one.
struct Layout {
  struct Coordinate {
    Expr variable;
    std::vector<Expr> values;  // One per read, over its loops.
  };

  std::vector<Coordinate> coordinates;  // Outermost first.
  std::vector<Expr> indices;            // One per axis, over the coordinates' variables and the outer loops.
};

std::vector<Expr> indices_along(const Access& access, const std::vector<int>& axes);

// Makes layouts of single reads. They all use the same variables, so that their indices can be compared.
class Layouts {
 public:
  // `outer` is the number of loops around the stage, and `facts` what is known there.
  Layouts(const std::vector<Expr>& shape, size_t outer, const Facts& facts)
      : shape_(shape), outer_(outer), facts_(facts) {}

  // The coordinates are the indices.
  //
  //   P(8 * o + i + r), i < 8, r < 3    becomes    P(c), where c = 8 * o + i + r takes 10 values
  Layout box(Accesses accesses, const std::vector<int>& axes);

  // The coordinates are the inner loops, so any index takes at most a slot per iteration. Loops that overlap or abut
  // become one coordinate.
  //
  //   P((8 * o + i + r) % 50), i < 8, r < 3    becomes    P((8 * o + s) % 50), where s = i + r takes 10 values
  std::optional<Layout> by_loops(const Access& access, const std::vector<int>& axes);

  // The coordinates count the strides of the row-major position. With rows of 50:
  //
  //   P(x / 50 + 4 * r, x % 50), x = 8 * o + i    is at 8 * o + i + 200 * r, and becomes 3 x 8 slots (r, i)
  std::optional<Layout> by_strides(const Access& access, const std::vector<int>& axes);

  // The one coordinate is the row-major position, so any reads can share it. With rows of 50:
  //
  //   P(x / 50, x % 50) and P((x + 1) / 50, (x + 1) % 50)    become    P(s / 50, s % 50), at s = x and s = x + 1
  std::optional<Layout> row_major(const Access& access, const std::vector<int>& axes);

  // The row-major position of the indices along these axes.
  Expr flatten(const std::vector<Expr>& indices, const std::vector<int>& axes) const;

 private:
  // Number 0 is the variable of the axis's own index, and the others are those of its slots.
  const Expr& variable(int axis, size_t number);
  std::vector<Expr> unflatten(Expr position, const std::vector<int>& axes) const;

  const std::vector<Expr>& shape_;
  size_t outer_;
  const Facts& facts_;
  std::map<std::pair<int, size_t>, Expr> variables_;
};

}  // namespace taut::detail
