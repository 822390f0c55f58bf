#include "graph/naming.h"

#include <fmt/format.h>

#include "te/tensor/definition.h"
#include "te/tensor/operator.h"

namespace taut::detail {

void rename_if_new(const Tensor& tensor, const std::string& name, const Tensor& older) {
  if (tensor->id <= older->id) return;
  Definition& definition = unfinished(tensor);
  definition.names[tensor.result()] = name;
  if (definition.names.size() == 1) definition.name = name;
}

void name_new_stages(const Tensor& tensor, const std::string& name, const Tensor& older) {
  const auto new_sources = [&](const Tensor& stage) {
    return stage->id > older->id ? stage->formula.sources() : std::vector<Tensor>();
  };
  for (const Tensor& stage : producers_first({tensor}, new_sources)) {
    const std::string part = stage.name().substr(stage.name().rfind('.') + 1);
    rename_if_new(stage, stage.same_as(tensor) ? name : fmt::format("{}.{}", name, part), older);
  }
}

}  // namespace taut::detail
