// Expressions as text.
#pragma once

#include <fmt/format.h>
#include <fmt/ostream.h>

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "te/expr/node.h"

template <>
struct fmt::formatter<taut::Expr> : fmt::ostream_formatter {};
template <>
struct fmt::formatter<taut::DType> : fmt::ostream_formatter {};

namespace taut::detail {

// Prints expressions, and gives different variables and buffers different names.
class Printer {
 public:
  // A long part that is used twice gets a name. `take_bindings` then has its "name = text".
  std::string operator()(const Expr& e);
  std::vector<std::string> operator()(const std::vector<Expr>& exprs);
  std::vector<std::string> take_bindings() { return std::exchange(bindings_, {}); }

  const std::string& name(const Symbol& symbol);

 private:
  std::string unique(const std::string& wanted);

  std::unordered_map<int64_t, std::string> names_;
  std::unordered_map<std::string, int> uses_;
  std::vector<std::string> bindings_;
};

// "(2, n, 3)"
std::string shape_text(const std::vector<Expr>& shape);

// Text that stands for itself in the message of a check.
std::string escape_braces(std::string_view text);

}  // namespace taut::detail
