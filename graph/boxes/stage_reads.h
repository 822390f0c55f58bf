// What a box of one stage reads of the stages before it.
#pragma once

#include <taut/boxes.h>

#include <vector>

#include "graph/boxes/value_range.h"

namespace taut::detail {

struct GuardedRead {
  Tensor source;
  Expr guard;
  std::vector<Expr> indices;
  // The comparisons and quotients on whose value it depends where it lands.
  std::vector<Expr> switches;
};

struct StageReads {
  explicit StageReads(const Tensor& stage);

  // The ranges of `variables` in a box of the stage. Any that is empty has one value instead.
  std::vector<ValueRange> domain_of(const Box& box) const;
  // Adds what one of the reads reaches from a domain.
  void add_reached(const GuardedRead& read, const std::vector<ValueRange>& domain, std::vector<Box>& reached) const;

  Tensor stage;
  std::vector<Expr> variables;  // Its axes, and then its reduction axes.
  std::vector<ReduceRange> ranges;
  std::vector<GuardedRead> reads;
  std::vector<Tensor> whole_inputs;
};

}  // namespace taut::detail
