// The innermost loops of a nest as one rectangle, which a single call can take the place of.
#pragma once

#include <optional>
#include <vector>

#include "lower/buffer_map.h"
#include "lower/ir.h"

namespace taut::detail {

struct LoopBox {
  struct Side {
    Expr variable, begin, end;  // Neither bound uses a variable of the box.
  };

  std::vector<Side> sides;
  Expr is_reached;  // The guards that use none of its variables hold, and no side is empty.

  std::vector<Expr> variables() const;
  // Loops over the sides whose variables these expressions use.
  Stmt loops_over(const std::vector<Expr>& exprs, Stmt body) const;
  Stmt loops(const Stmt& body) const { return loops_over(variables(), body); }
  // How far an offset moves with each step along a side. Null unless that is the same all through the box.
  Expr stride_of(const Expr& offset, const Expr& variable) const;
};

// Of the loops from `first` inwards. There is none unless each of their guards is a bound on just one of them.
std::optional<LoopBox> box_of(const Nest& nest, size_t first, const BufferMap& buffers);

}  // namespace taut::detail
