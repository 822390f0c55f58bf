// Turns the arguments of `windowed_stage` into a Formula.
#include <taut/windowed_stage.h>

#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/definition.h"
#include "te/tensor/index_function.h"
#include "te/tensor/on_windows.h"

namespace taut {

using namespace detail;

namespace {

std::vector<Expr> checked_needs(const InputRanges& needs, const std::vector<Tensor>& inputs, const std::string& name,
                                Location where) {
  const auto has_its_rank = [](const auto& ranges, const Tensor& input) { return std::ssize(ranges) == input.rank(); };
  if (!std::ranges::equal(needs, inputs, has_its_rank)) {
    refuse(where, {.cause = fmt::format("the needs of {} do not fit its {} inputs", name, inputs.size()),
                   .hint = "give a list for each input, with a range for each of its axes"});
  }
  std::vector<Expr> ends;
  for (const std::vector<IndexRange>& ranges : needs) {
    for (const auto& [begin, end] : ranges) {
      ends.insert(ends.end(), {as_index(begin, "an index", where), as_index(end, "an index", where)});
    }
  }
  if (const auto from_data = std::ranges::find_if(ends, [](const Expr& e) { return e->has_effect; });
      from_data != ends.end()) {
    refuse(where, {.cause = fmt::format("{} needs its input up to {}, which depends on data", name, *from_data),
                   .hint = "give the widest range that it may need"});
  }
  return ends;
}

}  // namespace

std::vector<Tensor> windowed_stage(const Shape& shape, const std::vector<DType>& types,
                                   const std::vector<Tensor>& inputs, const IndexFunction<InputRanges>& needs,
                                   WindowFunction function, const Name& name, Location where) {
  if (!function || !std::ranges::all_of(inputs, &Tensor::defined)) {
    refuse(where, {.cause = "windowed_stage is given a null function or input", .hint = "assign to it first"});
  }
  for (const Tensor& input : inputs) check_is_readable(input, where);
  std::string chosen = name_or(name, "extern", where);
  std::vector<Axis> axes = new_axes(shape.extents.size());
  const std::vector<Expr> ends = checked_needs(call_on(needs, as_exprs(axes), chosen, where), inputs, chosen, where);
  const Formula formula{std::move(axes), Formula::Extern{inputs, OnWindows{std::move(function)}, ends}};
  return define(std::move(chosen), shape.extents, types, formula, where);
}

}  // namespace taut
