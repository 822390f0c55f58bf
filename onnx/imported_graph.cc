// What a caller needs to build and run an imported graph.
#include <fmt/format.h>
#include <taut/importer.h>

#include "graph/size_values.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut::importer {

using namespace detail;

std::vector<Tensor> Graph::arguments() const {
  std::vector<Tensor> all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  return all;
}

std::vector<Array> Graph::with_outputs(const std::vector<Array>& arrays, Location where) const {
  if (arrays.size() != inputs.size()) {
    refuse(where,
           {.cause = fmt::format("the graph has {} inputs, but is given {} arrays", inputs.size(), arrays.size()),
            .hint = "give one for each of Graph::inputs, in that order"});
  }
  // The sizes are read off the arrays. The kernel checks that they agree.
  std::vector<std::pair<Expr, int64_t>> extents;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (arrays[k].shape().size() != inputs[k].shape().size()) {
      refuse(where, {fmt::format("the input \"{}\" has the shape ({}), but is given ({})", inputs[k].name(),
                                 fmt::join(inputs[k].shape(), ", "), fmt::join(arrays[k].shape(), ", "))});
    }
    for (int d = 0; d < inputs[k].rank(); ++d) extents.emplace_back(inputs[k].shape()[d], arrays[k].shape()[d]);
  }
  std::vector<Array> all = arrays;
  for (const Tensor& output : outputs) all.emplace_back(shape_at(output, extents), output.dtype(), where);
  return all;
}

}  // namespace taut::importer
