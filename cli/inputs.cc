#include "cli/inputs.h"

#include <fmt/format.h>
#include <taut/npy.h>

#include "runtime/refuse.h"

namespace taut::cli {

NamedArrays load_inputs(const ModelRequest& request, const importer::Model& model) {
  const std::vector<importer::Input> inputs = model.inputs();
  NamedArrays arrays;
  for (const std::string& setting : request.inputs) {
    // Both a name and a path may have an equals sign in them, so the longest name that fits is the one meant.
    const importer::Input* named = nullptr;
    std::vector<std::string> names;
    for (const importer::Input& input : inputs) {
      if (!input.has_default) names.push_back(input.name);
      if (setting.starts_with(input.name + "=") && (!named || named->name.size() < input.name.size())) named = &input;
    }
    if (!named) {
      detail::refuse(
          {}, {.cause = fmt::format("{} has no input \"{}\"", request.path, setting.substr(0, setting.find('='))),
               .hint = fmt::format("its inputs are: {}", fmt::join(names, ", "))});
    }
    if (arrays.contains(named->name)) throw Error(fmt::format("the input \"{}\" is given twice", named->name));
    arrays[named->name] = load_npy(setting.substr(named->name.size() + 1), {.dtype = named->dtype});
  }
  return arrays;
}

NamedArrays load_all_inputs(const ModelRequest& request, const importer::Model& model) {
  NamedArrays given = load_inputs(request, model);
  std::vector<std::string> missing;
  for (const importer::Input& input : model.inputs()) {
    if (!input.has_default && !given.contains(input.name)) missing.push_back(input.name);
  }
  if (!missing.empty()) {
    detail::refuse(
        {}, {.cause = fmt::format("{} needs inputs that are not given: {}", request.path, fmt::join(missing, ", ")),
             .hint = fmt::format("add --input {}=FILE.npy", fmt::join(missing, "=FILE.npy --input "))});
  }
  return given;
}

}  // namespace taut::cli
