// How a tensor was made, as the library and the passes see it. The public `Operation` is derived from this.
//
//   op::pad(x, {n}, {0}, {PadMode::edge})    here:      before = Tuple{n}, mode = PadMode::edge
//                                            in public: before = "(n)",    mode = "edge"
#pragma once

#include <taut/operator.h>
#include <taut/ops.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace taut::detail {

// What may be symbolic is an Expr or a Tuple. Only a user's operator has strings.
using TypedAttribute = std::variant<bool, int64_t, double, std::string, DType, std::vector<int64_t>, Expr, Tuple,
                                    op::Combine, op::Order, op::OutOfRange, op::PadMode, op::Ties>;
using TypedAttributes = std::map<std::string, TypedAttribute, std::less<>>;

struct TypedOperation {
  std::string name;
  std::vector<Tensor> inputs = {};
  TypedAttributes attributes = {};
  int result = 0;

  // Null if there is no such attribute of this type.
  template <class T>
  const T* find(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  // For an attribute that it is known to have.
  template <class T>
  const T& get(std::string_view attribute) const {
    return std::get<T>(attributes.at(std::string(attribute)));
  }
};

// A tensor that no operator gives counts as the result of "compute", "placeholder" or the like.
TypedOperation typed_operation(const Tensor& tensor);

// What `define_operator` does. The `result` of the operation is filled in.
std::vector<Tensor> define_typed_operator(const TypedOperation& operation,
                                          const std::function<std::vector<Tensor>()>& body, Location where);

// The value of a constant of any type.
std::optional<double> as_number(const Expr& e);

}  // namespace taut::detail
