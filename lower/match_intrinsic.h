#pragma once

#include <vector>

#include "lower/loop_box.h"

namespace taut::detail {

// How the innermost loops of a nest are one call of an intrinsic. All expressions are over the nest's own loops.
struct IntrinsicMatch {
  // One of the intrinsic's tensors.
  struct Operand {
    struct Use {
      std::vector<Expr> indices;  // In the intrinsic's tensor.
      Expr access;                // The same element in the nest's buffer.
    };

    std::vector<Expr> shape;
    StridedWindow window = {};  // What the uses reach in a full tile.
    std::vector<Use> uses = {};
  };
  // One of the intrinsic's loops, and the side of the box that stands for it.
  struct Pair {
    Axis axis;
    int64_t extent;
    LoopBox::Side side;
  };

  LoopBox box;
  std::vector<Pair> loops;
  std::vector<Operand> inputs;
  Operand output;
};

// Compares the loops from `first` inwards with the stage's intrinsic, and refuses them if they differ. `target` is
// where an iteration's result or state is kept.
IntrinsicMatch match_intrinsic(const Nest& nest, size_t first, const Expr& target, const BufferMap& buffers);

}  // namespace taut::detail
