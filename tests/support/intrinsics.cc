#include "tests/support/intrinsics.h"

#include <cstring>

#include "schedule/stage_data.h"
#include "te/arith/interval.h"
#include "tests/support/reference.h"

namespace taut::test {
namespace {

using detail::Formula;
using detail::Op;

enum class Direction : uint8_t { to_array, to_window };

void copy_elements(const BufferWindow& window, const Array& array, Direction direction) {
  const int64_t bytes = byte_size(window.dtype);
  for (int64_t k = 0; k < array.size(); ++k) {
    int64_t offset = 0;
    int64_t rest = k;
    for (size_t d = window.extents.size(); d-- > 0; rest /= window.extents[d]) {
      offset += rest % window.extents[d] * window.strides[d];
    }
    std::byte* to = static_cast<std::byte*>(array.data()) + (k * bytes);
    std::byte* from = static_cast<std::byte*>(window.data) + (offset * bytes);
    if (direction == Direction::to_window) std::swap(to, from);
    std::memcpy(to, from, bytes);
  }
}

bool rounds_alike_everywhere(const Expr& e) {
  const bool is_inexact = e->op == Op::mul || op_traits(e->op).kind == detail::OpClass::float_function;
  return e->op != Op::call && !(is_float(e->type) && is_inexact);
}

bool suits_an_intrinsic(const Expr& e) {
  const auto is_affine_index = [](const Expr& index) { return is_affine(detail::Sum::of(index)); };
  if (e->op == Op::read) return std::ranges::all_of(detail::indices_of(e), is_affine_index);
  return rounds_alike_everywhere(e) && op_traits(e->op).kind != detail::OpClass::logic && e->op != Op::check;
}

}  // namespace

Intrinsic evaluated_intrinsic(const Tensor& definition, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> operands = inputs;
  Tensor result = definition;
  if (definition->formula.is<Formula::Reduction>()) {
    const Tensor state = operands.emplace_back(placeholder(definition.shape(), definition.dtype()));
    const auto next = [&](const Tuple& i) {
      return definition->formula.combiner().apply({state(i)}, {definition(i)})[0];
    };
    result = compute(definition.shape(), next);
  }
  return {definition, inputs, [operands, result](std::vector<BufferWindow> windows, const BufferWindow& output) {
            windows.push_back(output);
            Given given;
            for (size_t k = 0; k < operands.size(); ++k) {
              const Array array(operands[k].shape(), operands[k].dtype());
              copy_elements(windows[k], array, Direction::to_array);
              given.inputs.emplace_back(operands[k], array);
            }
            copy_elements(output, reference_of(result, given), Direction::to_window);
          }};
}

Intrinsic intrinsic_like(const Schedule& schedule, const Tensor& tensor, int elements, int values,
                         const std::string& name) {
  const Formula& formula = schedule->stage_of(tensor).formula;
  const bool reduces = formula.is<Formula::Reduction>();
  detail::Combiner combiner = formula.combiner();
  if ((!reduces && !formula.is<Formula::Map>()) || formula.axes.empty() || formula.values().size() != 1 ||
      !detail::is_true(formula.where()) ||
      !std::ranges::all_of(detail::post_order(formula.values()), suits_an_intrinsic)) {
    return {};
  }
  if (reduces && (combiner.algebra == Algebra::sequential || formula.ranges().empty() ||
                  !std::ranges::all_of(detail::post_order(combiner.combine), rounds_alike_everywhere))) {
    return {};
  }

  // Each read becomes an input, with an axis for each of the two that it moves along.
  const Axis element = detail::new_axis("element"), value = reduce_axis(values, "value");
  std::vector<Tensor> inputs;
  detail::ExprMap reads;
  for (const Expr& read : detail::find_all(formula.values(), Op::read)) {
    std::vector<Expr> shape, indices;
    const auto add_if_used = [&](const Axis& own, const Axis& other, int extent) {
      if (!detail::uses(read, own)) return;
      shape.emplace_back(extent);
      indices.emplace_back(other);
    };
    add_if_used(formula.axes.back(), element, elements);
    if (reduces) add_if_used(formula.ranges().back().axis, value, values);
    reads[read] = inputs.emplace_back(placeholder(shape, read->type))(indices);
  }
  const Expr body = detail::replacement(reads)(formula.values()[0]);
  if (detail::other_variable(body, {element, value}) || detail::uses_size(body)) return {};

  Formula tile{{element}, Formula::Map{{body}}};
  combiner.finish = combiner.state;
  if (reduces) {
    tile.body =
        Formula::Reduction{{{value, detail::integer(0), detail::integer(values)}}, {body}, formula.where(), combiner};
  }
  const DType type = reduces ? combiner.state[0]->type : body->type;
  const Tensor definition = define(name, {detail::integer(elements)}, {type}, tile, Location::current())[0];
  std::erase_if(inputs, [&](const Tensor& input) { return !detail::contains(tile.sources(), input); });
  return evaluated_intrinsic(definition, inputs);
}

}  // namespace taut::test
