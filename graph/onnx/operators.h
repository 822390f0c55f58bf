// The built-in converters.
#pragma once

#include <taut/importer.h>
#include <taut/ops.h>

#include <map>
#include <string>
#include <vector>

namespace taut::importer {

using Tensors = std::vector<Tensor>;
using Integers = std::vector<int64_t>;
using Operators = std::map<std::string, Converter>;

const Operators& standard_operators();

// Its parts: what works on shapes and indices, and what computes.
Operators shape_operators();
Operators arithmetic_operators();

// A list that early opsets give as an attribute, and later ones as input k. Empty if it is neither.
std::vector<Expr> sizes_from(const Node& node, const std::string& attribute, int k);
// The same where no symbolic size will do.
Integers integers_from(const Node& node, const std::string& attribute, int k);

// The attribute "axis", counted from 0.
int axis_of(const Node& node, int64_t otherwise, int rank);

inline bool flag(const Node& node, const std::string& name, bool otherwise = false) {
  return node.attribute<int64_t>(name, otherwise ? 1 : 0) != 0;
}

// What a string attribute stands for. The first choice is the default.
template <class T>
T choice(const Node& node, const std::string& name, const std::vector<std::pair<std::string, T>>& choices) {
  const auto given = node.attribute<std::string>(name, choices[0].first);
  for (const auto& [text, value] : choices) {
    if (text == given) return value;
  }
  throw Error("the value \"" + given + "\" of the attribute \"" + name + "\" is not supported");
}

}  // namespace taut::importer
