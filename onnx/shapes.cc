#include "onnx/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "te/expr/print.h"

namespace taut::detail {
namespace {

// "(batch, 3, ?)"
std::string declared_text(const OnnxDeclaration& value) {
  if (!value.shape) return "of any shape";
  std::vector<std::string> parts;
  for (const auto& [extent, name] : *value.shape) {
    if (extent) {
      parts.push_back(std::to_string(*extent));
    } else {
      parts.push_back(name.empty() ? "?" : name);
    }
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

// Whether the ranks agree, and each extent that is a number on both sides.
bool may_have_shape(const OnnxDeclaration& value, const std::vector<Expr>& shape) {
  const auto may_be = [](const OnnxDimension& dimension, const Expr& extent) {
    return !dimension.extent || !extent.as_int() || dimension.extent == extent.as_int();
  };
  return !value.shape || std::ranges::equal(*value.shape, shape, may_be);
}

bool has_fixed_shape(const OnnxDeclaration& value) {
  return value.shape && std::ranges::all_of(*value.shape, [](const OnnxDimension& d) { return d.extent.has_value(); });
}

// Each named dimension of the input takes its extent from the sample.
void bind_to_sample(const OnnxModel& model, const OnnxDeclaration& input, const Array& sample, NamedSizes& sizes) {
  const std::string given = fmt::format("{} ({})", sample.dtype(), fmt::join(sample.shape(), ", "));
  if (sample.dtype() != input.type || !may_have_shape(input, Shape(sample.shape()).extents)) {
    refuse_model(model.path, {fmt::format("the input \"{}\" takes {} {}, but is given {}", input.name, *input.type,
                                          declared_text(input), given)});
  }
  for (size_t d = 0; input.shape && d < input.shape->size(); ++d) {
    const std::string& name = (*input.shape)[d].name;
    if (name.empty()) continue;
    const int64_t extent = sample.shape()[d];
    if (const int64_t earlier = sizes[name].as_int().value_or(extent); earlier != extent) {
      refuse_model(model.path, {.cause = fmt::format("the input \"{}\" of shape {} is given {}, but {} is {} elsewhere",
                                                     input.name, declared_text(input), given, name, earlier),
                                .hint = "give inputs whose sizes agree"});
    }
    sizes[name] = extent;
  }
}

}  // namespace

NamedSizes bind_named_sizes(const OnnxModel& model, const importer::ImportOptions& options) {
  NamedSizes sizes;
  std::vector<std::string> inputs;
  for (const OnnxDeclaration& input : model.inputs) {
    inputs.push_back(input.name);
    for (const auto& [extent, name] : input.shape.value_or(std::vector<OnnxDimension>())) {
      if (!name.empty() && !sizes.contains(name)) sizes[name] = size_var(name);
    }
  }
  for (const auto& [name, value] : options.sizes) {
    if (!sizes.contains(name)) {
      refuse_model(model.path,
                   {.cause = fmt::format("no input has a dimension named \"{}\"", name),
                    .hint = fmt::format("the named dimensions are: {}", fmt::join(std::views::keys(sizes), ", "))});
    }
    if (value < 0) {
      refuse_model(model.path,
                   {.cause = fmt::format("the size {} is given as {}", name, value), .hint = "sizes start at 0"});
    }
    sizes[name] = value;
  }
  for (const auto& [name, sample] : options.samples) {
    const auto input = std::ranges::find(model.inputs, name, &OnnxDeclaration::name);
    if (input == model.inputs.end()) {
      refuse_model(model.path, {.cause = fmt::format("there is no input \"{}\"", name),
                                .hint = fmt::format("the inputs are: {}", fmt::join(inputs, ", "))});
    }
    bind_to_sample(model, *input, sample, sizes);
  }
  return sizes;
}

std::vector<Expr> declared_shape(const OnnxDeclaration& input, const NamedSizes& sizes) {
  std::vector<Expr> shape;
  for (const auto& [extent, name] : *input.shape) {
    if (extent) {
      shape.emplace_back(*extent);
    } else {
      shape.push_back(name.empty() ? size_var(fmt::format("{}.{}", input.name, shape.size())) : sizes.at(name));
    }
  }
  return shape;
}

void check_declared_output(const OnnxModel& model, const OnnxDeclaration& output, const Tensor& tensor) {
  // Exporters often leave stale extents on the outputs of a model whose inputs they have made dynamic.
  const bool trusts_shape = std::ranges::all_of(model.inputs, has_fixed_shape);
  const DType type = output.type.value_or(tensor.dtype());
  if (type == tensor.dtype() && (!trusts_shape || may_have_shape(output, tensor.shape()))) return;
  refuse_model(model.path,
               {fmt::format("the output \"{}\" is declared as {} {}, but the nodes make it {} ({})", output.name, type,
                            declared_text(output), tensor.dtype(), fmt::join(tensor.shape(), ", "))});
}

}  // namespace taut::detail
