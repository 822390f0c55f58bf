#include "graph/naming.h"

#include <fmt/format.h>

#include <unordered_set>

#include "te/tensor/definition.h"
#include "te/tensor/drafts.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

void name_stages_after(const Tensor& result, const std::string& name, Drafts& drafts) {
  const auto new_sources = [&](const Tensor& stage) {
    std::vector<Tensor> sources = stage->formula.sources();
    std::erase_if(sources, [&](const Tensor& source) { return !drafts.contains(source); });
    return sources;
  };
  for (const Tensor& stage : producers_first(new_sources(result), new_sources)) {
    const std::string role = stage.name().substr(stage.name().rfind('.') + 1);
    drafts.rename(stage, fmt::format("{}.{}", name, role));
  }
}

}  // namespace

std::vector<Tensor> define_named(const Naming& naming, const std::function<std::vector<Tensor>()>& body) {
  Drafts drafts(naming.place);
  std::vector<Tensor> results = body();
  std::unordered_set<Tensor> named;  // A tensor that is two of the results takes the first one's name.
  for (size_t k = 0; k < std::min(results.size(), naming.results.size()); ++k) {
    const Tensor& result = results[k];
    const std::string& name = naming.results[k];
    if (name.empty() || !result.defined() || !drafts.contains(result) || !named.insert(result).second) continue;
    if (k == 0 && naming.names_stages) name_stages_after(result, name, drafts);
    drafts.rename(result, name);
  }
  return results;
}

}  // namespace taut::detail
