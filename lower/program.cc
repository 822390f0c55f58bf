#include "lower/program.h"

namespace taut::detail {

ArgumentRule Parameter::rule() const {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) extents.push_back(extent.as_int().value_or(ArgumentRule::any_extent));
  return {
      .name = buffer->name, .type = buffer->type, .shape = extents, .shape_text = shape_text, .is_output = is_output};
}

int64_t LoopProgram::size() const {
  int64_t total = host.size;
  for (const auto& unit : units) total += unit->size;
  return total;
}

}  // namespace taut::detail
