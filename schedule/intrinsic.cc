// Checks that an intrinsic is one tile of work with fixed extents. lower/match_intrinsic.cc compares it with a stage.
#include "schedule/intrinsic.h"

#include <fmt/format.h>

#include "runtime/refuse.h"
#include "te/tensor/definition.h"

namespace taut {

using namespace detail;

namespace {

bool is_fixed_and_not_empty(const Expr& extent) { return Facts().simplify(extent).as_int().value_or(0) > 0; }

IntrinsicData checked_intrinsic(IntrinsicData data, Location where) {
  const Tensor& definition = data.definition;
  if (!definition.defined() || !std::ranges::all_of(data.inputs, &Tensor::defined)) {
    refuse(where, {.cause = "a tensor of the intrinsic is null", .hint = "assign to it first"});
  }
  const auto require = [&](bool holds, const std::string& fault, const std::string& advice) {
    if (!holds) refuse(where, {fmt::format("the intrinsic {} {}", definition.name(), fault), "", advice});
  };
  const Formula& formula = definition->formula;
  require(data.function != nullptr, "has no function", "give the code that does its work");
  require(data.options.tolerance.value_or(0) >= 0, "has a tolerance that is not 0 or more", "use 0 for exact results");
  require((formula.is<Formula::Map>() || formula.is<Formula::Reduction>()) && definition->types.size() == 1 &&
              formula.combiner().state.size() <= 1,
          "is not one value per element", "define it as an expression, or as a reduction of one value");
  const auto is_fixed = [](const ReduceRange& range) {
    return range.begin.as_int() && is_fixed_and_not_empty(range.extent());
  };
  require(std::ranges::all_of(definition.shape(), is_fixed_and_not_empty) &&
              std::ranges::all_of(formula.ranges(), is_fixed) && is_true(formula.where()),
          "does not do a fixed amount of work", "give it constant extents of 1 or more, and no `where`");

  const std::vector<Tensor> sources = formula.sources();
  for (const Tensor& source : sources) {
    require(source->formula.is<Formula::Placeholder>() && contains(data.inputs, source),
            fmt::format("reads {}, which is not a placeholder among its inputs", source.name()),
            "write it as one expression of placeholders, and list them all");
    require(std::ranges::all_of(source.shape(), is_fixed_and_not_empty),
            fmt::format("has the input {}, whose shape is not fixed", source.name()),
            "give it constant extents of 1 or more");
  }
  require(data.inputs.size() == sources.size(), "lists an input twice, or one that it does not read",
          "list each that it reads once");
  return data;
}

}  // namespace

Intrinsic::Intrinsic(const Tensor& definition, const std::vector<Tensor>& inputs, IntrinsicFunction function,
                     const IntrinsicOptions& options, Location where)
    : Handle(std::make_shared<IntrinsicData>(
          checked_intrinsic({definition, inputs, std::move(function), options}, where))) {}

const std::string& Intrinsic::name() const { return (*this)->definition.name(); }

}  // namespace taut
