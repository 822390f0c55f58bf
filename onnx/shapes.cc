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

// Exporters write these for any dimension that they know nothing of.
bool is_anonymous(const std::string& name) { return name.empty() || name == "None" || name == "?" || name == "unk"; }

// Each named dimension of the input takes its extent from the sample, unless it has one: one name may stand for
// unrelated dimensions.
void bind_to_sample(const OnnxDeclaration& input, const Array& sample, NamedSizes& sizes) {
  for (size_t d = 0; input.shape && d < input.shape->size(); ++d) {
    const std::string& name = (*input.shape)[d].name;
    if (!is_anonymous(name) && !sizes[name].as_int()) sizes[name] = sample.shape()[d];
  }
}

void check_given_sizes(const OnnxModel& model, const OnnxDeclaration& input, const Array& sample,
                       const std::map<std::string, int64_t>& sizes) {
  for (size_t d = 0; input.shape && d < input.shape->size(); ++d) {
    const auto given = sizes.find((*input.shape)[d].name);
    if (given == sizes.end() || given->second == sample.shape()[d]) continue;
    refuse_model(model.path, {.cause = fmt::format("the input \"{}\" of shape {} is given ({}), but {} is {} elsewhere",
                                                   input.name, declared_text(input), fmt::join(sample.shape(), ", "),
                                                   given->first, given->second),
                              .hint = "give inputs whose sizes agree"});
  }
}

}  // namespace

const OnnxDeclaration& input_named(const OnnxModel& model, const std::string& name) {
  const auto input = std::ranges::find(model.inputs, name, &OnnxDeclaration::name);
  if (input != model.inputs.end()) return *input;
  const auto names = std::views::transform(model.inputs, &OnnxDeclaration::name);
  refuse_model(model.path, {.cause = fmt::format("there is no input \"{}\"", name),
                            .hint = fmt::format("the inputs are: {}", fmt::join(names, ", "))});
}

void check_sample(const OnnxModel& model, const OnnxDeclaration& input, const Array& sample) {
  if (sample.device() != Device::cpu) {
    refuse_model(model.path, {.cause = fmt::format("the input \"{}\" is in a GPU's memory", input.name),
                              .hint = "give the CPU's arrays, whatever device runs the model"});
  }
  const auto allows = [](const OnnxDimension& dimension, int64_t extent) {
    return dimension.extent.value_or(extent) == extent;
  };
  if (sample.dtype() == input.type && (!input.shape || std::ranges::equal(*input.shape, sample.shape(), allows))) {
    return;
  }
  refuse_model(model.path, {fmt::format("the input \"{}\" takes {} {}, but is given {} ({})", input.name, *input.type,
                                        declared_text(input), sample.dtype(), fmt::join(sample.shape(), ", "))});
}

NamedSizes bind_named_sizes(const OnnxModel& model, const importer::ImportOptions& options) {
  NamedSizes sizes;
  for (const OnnxDeclaration& input : model.inputs) {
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
    const OnnxDeclaration& input = input_named(model, name);
    check_sample(model, input, sample);
    check_given_sizes(model, input, sample, options.sizes);
    bind_to_sample(input, sample, sizes);
  }
  return sizes;
}

std::vector<Expr> declared_shape(const OnnxDeclaration& input, const NamedSizes& sizes) {
  std::vector<Expr> shape;
  for (const auto& [extent, name] : *input.shape) {
    if (extent) {
      shape.emplace_back(*extent);
    } else if (name.empty() || (is_anonymous(name) && !sizes.at(name).as_int())) {
      shape.push_back(size_var(fmt::format("{}.{}", input.name, shape.size())));
    } else {
      shape.push_back(sizes.at(name));
    }
  }
  return shape;
}

void check_declared_outputs(const OnnxModel& model, const OnnxValues& results, const Notice& notice) {
  // Exporters often leave stale extents on the outputs of a model whose inputs they have made dynamic.
  const bool trusts_shapes = std::ranges::all_of(model.inputs, has_fixed_shape);
  for (size_t k = 0; k < results.size(); ++k) {
    const OnnxDeclaration& output = model.outputs[k];
    for (const Tensor& tensor : results[k].tensors()) {
      const DType type = output.type.value_or(tensor.dtype());
      if (type == tensor.dtype() && (!trusts_shapes || may_have_shape(output, tensor.shape()))) continue;
      const std::string text =
          fmt::format("the output \"{}\" is declared as {} {}, but the nodes make it {} ({})", output.name, type,
                      declared_text(output), tensor.dtype(), fmt::join(tensor.shape(), ", "));
      if (type != tensor.dtype()) refuse_model(model.path, {text});
      notice(text);
    }
  }
}

}  // namespace taut::detail
