// What made a tensor, and how to add an operator of your own. docs/operators.md has an example.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// A setting of an operator. A flag is 0 or 1, an enumerator is its name, and what is symbolic is its text.
using Attribute = std::variant<int64_t, double, std::string, DType, std::vector<int64_t>>;
/// By name.
using Attributes = std::map<std::string, Attribute>;

/// How a tensor was made.
struct Operation {
  /// The operator, such as "add". Outside any: "placeholder", "constant", "compute", "scan", "scatter" or
  /// "extern_stage".
  std::string name = {};
  std::vector<Tensor> inputs = {};
  Attributes attributes = {};
  /// Which of the operator's results the tensor is.
  int result = 0;
};

/// The operator that gave a tensor.
Operation operation_of(const Tensor& tensor);

/// A numeric attribute of that operator as expressions, one for each entry, so that a symbolic size can be used.
std::vector<Expr> attribute_exprs(const Tensor& tensor, std::string_view name, Location where = Location::current());

/// The stages between a tensor's inputs and itself, producers first and itself last: what there is to schedule.
std::vector<Tensor> stages_of(const Tensor& tensor);

/// A copy of the values of a tensor that `constant` made. A null Array for any other tensor.
Array values_of(const Tensor& tensor);

/// Calls `body` once, and makes all that it defines one operator. It may read only `inputs` and what it defines.
/// Its results get their names when it returns, so no other thread may use them before then.
Tensor define_operator(std::string_view name, const std::vector<Tensor>& inputs, const Attributes& attributes,
                       const std::function<Tensor()>& body, Location where = Location::current());
/// The same for an operator with several results.
std::vector<Tensor> define_operator(std::string_view name, const std::vector<Tensor>& inputs,
                                    const Attributes& attributes, const std::function<std::vector<Tensor>()>& body,
                                    Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
