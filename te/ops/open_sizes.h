// Symbolic sizes as a model has them. Exported for the importer, but not part of the API.
//
// To an operator only the constant 1 broadcasts. In a model, so does a size that turns out to be 1:
//
//   add(a of (n), b of (m))    has the extent select(n == 1, m, n), and reads a(min(i, n - 1)) and b(min(i, m - 1))
//
// That is slow, so whoever knows the sizes of the present run can decide the case, and compile again if it changes.
#pragma once

#include <taut/expr.h>

#include <functional>
#include <optional>
#include <unordered_map>

namespace taut::detail {

// While one lives, the operators that this thread calls treat sizes so.
class OpenSizes {
 public:
  // Whether a condition on sizes holds. None if that is not known until the kernel runs.
  using Decide = std::function<std::optional<bool>(const Expr& condition)>;

  [[gnu::visibility("default")]] explicit OpenSizes(Decide decide);
  OpenSizes(const OpenSizes&) = delete;
  OpenSizes& operator=(const OpenSizes&) = delete;
  [[gnu::visibility("default")]] ~OpenSizes();

  // Without one, nothing is decided and nothing stretches.
  static std::optional<bool> decide(const Expr& condition);
  // The condition under which an extent stretches to another. If it may hold, `index_along` allows for it from now on.
  static Expr stretches(const Expr& extent, const Expr& to);
  // What to read for index i along an axis that is broadcast.
  static Expr index_along(const Expr& extent, const Expr& i);

 private:
  OpenSizes* outer_;
  Decide decide_;
  std::unordered_map<Expr, bool> is_surely_one_;  // For each extent that may stretch.
};

}  // namespace taut::detail
