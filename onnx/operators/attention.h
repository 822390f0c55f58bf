// What the converters of ONNX's attention and of ONNX Runtime's share.
#pragma once

#include <taut/ops_attention.h>

#include "onnx/operators.h"

namespace taut::importer {

// From (batch, positions, heads * depth) to (batch, heads, positions, depth), and back.
Tensor split_heads(const Tensor& x, int64_t heads, const std::string& what);
Tensor merge_heads(const Tensor& x);

// The keys or values of earlier positions, which are input k if there are any, and then these.
Tensor after_past(const Node& node, int k, const Tensor& fresh);

// Turns x, which has its heads split, by the rows of two tables at these positions of the shape (batch, positions).
Tensor turned_at(const Tensor& x, const Tensor& positions, const Tensor& cosines, const Tensor& sines,
                 bool is_interleaved);

}  // namespace taut::importer
