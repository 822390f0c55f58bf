#include "onnx/fault.h"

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

}  // namespace taut::detail
