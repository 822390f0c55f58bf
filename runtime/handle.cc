#include <taut/handle.h>

#include "runtime/refuse.h"

void taut::detail::refuse_null_handle() {
  refuse({}, {.cause = "a null handle was used",
              .hint = "assign to a default-constructed Tensor, Expr, Axis or the like first"});
}
