// The shapes that a model declares, and the sizes that its named dimensions stand for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/model.h"

namespace taut::detail {

using NamedSizes = std::map<std::string, Expr>;

// These refuse a name that no input has, and an array that is not of the declared type and shape.
const OnnxDeclaration& input_named(const OnnxModel& model, const std::string& name);
void check_sample(const OnnxModel& model, const OnnxDeclaration& input, const Array& sample);

// One entry for each named dimension of the inputs: the number that the options or their samples give it, or else a
// symbolic size. Refuses options that do not fit the model.
NamedSizes bind_named_sizes(const OnnxModel& model, const importer::ImportOptions& options);

// The shape of an input that declares one. A dimension with neither a number nor a real name is a size of its own.
std::vector<Expr> declared_shape(const OnnxDeclaration& input, const NamedSizes& sizes);

// Refuses the model if an output has another type than it is declared with. Another shape gets a notice.
void check_declared_outputs(const OnnxModel& model, const OnnxValues& results, const Notice& notice);

}  // namespace taut::detail
