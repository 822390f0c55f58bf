#include "onnx/fault.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace taut::detail {

OnnxFault fault_in(const std::string& part, const Error& error) {
  if (const auto* internal = dynamic_cast<const InternalError*>(&error)) throw *internal;
  std::string text = part.empty() ? "" : part + ": ";
  // A shape that is worked out for one node can fail the check of an earlier one.
  const Location place = error.place();
  if (place.is_known() && !place.is_cpp() && place.text() != part) text += place.text() + ": ";
  text += error.cause();
  if (!error.state().empty()) text += "; " + error.state();
  return {text, dynamic_cast<const UnsupportedOnnx*>(&error) != nullptr};
}

void refuse_model(const std::string& path, const Refusal& refusal) { refuse(Location::named(path), refusal); }

void refuse_faults(const std::string& path, const std::vector<OnnxFault>& faults) {
  constexpr size_t most_lines = 20;
  constexpr auto hint = "add a Converter to ImportOptions::operators; see \"Adding an operator\" in docs/models.md";
  std::vector<std::string> lines;
  for (const OnnxFault& fault : std::views::take(faults, most_lines)) lines.push_back(fault.text);
  if (faults.size() > most_lines) lines.push_back(fmt::format("and {} more", faults.size() - most_lines));
  refuse_model(path, {"cannot be imported:", fmt::to_string(fmt::join(lines, "\n  ")),
                      std::ranges::any_of(faults, &OnnxFault::is_unsupported) ? hint : ""});
}

}  // namespace taut::detail
