// The rules of graph::optimize.
#pragma once

#include <taut/graph.h>
#include <taut/target.h>

namespace taut::detail {

// A rule whose result takes the name and the place of what it replaces, since errors and profiles quote those.
graph::Rule rule_in_place(const pattern::Pattern& pattern, const std::function<Tensor(const pattern::Match&)>& replace);

// Whether it depends on no input.
bool is_made_of_constants(const Tensor& tensor);

// A pass of its own, since the other rules take a convolution apart before they come to what follows it.
std::vector<Tensor> fold_normalizations(const std::vector<Tensor>& outputs, Location where);

// A product of dequantized bytes -> the exact integer product, scaled afterwards.
graph::Rule integer_products();

// An integer product whose depth is no multiple of four -> one with more terms, which are 0.
graph::Rule whole_groups();

// An integer product of bytes less their zero points -> that of the bytes themselves, of which one instruction takes
// four.
graph::Rule byte_products(const Target& target);

// Whether its only dot product of bytes is pmaddubsw, which holds the sum of two products in 16 bits.
inline bool has_only_saturating_dot(const Target& target) {
  return target.instructions.dot_16bit && !target.instructions.dot_8bit && target.vector_bytes >= 32;
}

}  // namespace taut::detail
