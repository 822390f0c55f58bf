#include "lower/program.h"

namespace taut::detail {

std::vector<Expr> Parameter::words() const {
  std::vector<Expr> all = shape;
  if (buffer->strides.empty()) return all;
  all.insert(all.end(), buffer->strides.begin(), buffer->strides.end());
  all.insert(all.end(), {buffer->origin, buffer->elements});
  return all;
}

ArgumentRule Parameter::rule() const {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) extents.push_back(extent.as_int().value_or(ArgumentRule::any_extent));
  return {.name = buffer->name,
          .type = buffer->type,
          .shape = extents,
          .shape_text = shape_text,
          .is_output = is_output,
          .follows_from_inputs = shape_from_inputs.has_value(),
          .in_place_with = in_place_with,
          .device = device};
}

int64_t LoopProgram::size() const {
  int64_t total = host.size;
  for (const auto& unit : units) total += unit->size;
  return total;
}

}  // namespace taut::detail
