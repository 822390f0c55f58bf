// The activation functions, for the operators that name one in an attribute.
#pragma once

#include <optional>
#include <string>

#include "onnx/operators.h"

namespace taut::importer {

// What the operator of this name, such as "LeakyRelu", makes of x. A parameter that is left out has its default.
Tensor activated(const std::string& name, const Tensor& x, std::optional<double> first = {},
                 std::optional<double> second = {});

}  // namespace taut::importer
