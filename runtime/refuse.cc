#include "runtime/refuse.h"

#include <taut/handle.h>

namespace taut::detail {

void refuse(Location where, const Refusal& refusal) {
  std::string message = refusal.cause;
  if (where.line() != 0) message = where.file_name() + (":" + std::to_string(where.line())) + ": " + message;
  if (!refusal.state.empty()) message += "\n  " + refusal.state;
  if (!refusal.hint.empty()) message += "\n  hint: " + refusal.hint;
  throw Error(message);
}

void internal_error(const std::string& what) { throw Error("internal error, please report it: " + what); }

void refuse_null_handle() {
  throw Error("a null handle was used\n  hint: assign to a default-constructed Tensor, Expr, Axis or the like first");
}

}  // namespace taut::detail
