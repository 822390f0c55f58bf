// What the functions that define tensors do with their name and their lambda.
#pragma once

#include <fmt/format.h>
#include <taut/tensor.h>

#include "runtime/refuse.h"
#include "te/tensor/drafts.h"

namespace taut::detail {

inline std::string name_or(const Name& name, std::string_view kind, Location where) {
  return name.text.empty() ? default_name(kind, where) : name.text;
}

// Calls the user's function once, on variables, and so turns it into expressions.
template <class Result>
Result call_on(const IndexFunction<Result>& function, const std::vector<Expr>& indices, const std::string& name,
               Location where) {
  if (function.arity.value_or(indices.size()) != indices.size()) {
    refuse(where, {.cause = fmt::format("{} has {} axes, but its function takes {}", name, indices.size(),
                                        function.arity.value_or(0)),
                   .hint = "take one Expr per axis, or one const std::vector<Expr>&"});
  }
  return function.call(indices);
}

}  // namespace taut::detail
