// The shapes that a model declares, and the sizes that its named dimensions stand for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/model.h"

namespace taut::detail {

using NamedSizes = std::map<std::string, Expr>;

// One entry for each named dimension of the inputs: the number that the options or their samples give it, or else a
// symbolic size. Refuses options that do not fit the model.
NamedSizes bind_named_sizes(const OnnxModel& model, const importer::ImportOptions& options);

// The shape of an input that declares one. A dimension with neither a number nor a name is a size of its own.
std::vector<Expr> declared_shape(const OnnxDeclaration& input, const NamedSizes& sizes);

// Refuses the model if an output is not what it is declared to be.
void check_declared_output(const OnnxModel& model, const OnnxDeclaration& output, const Tensor& tensor);

}  // namespace taut::detail
