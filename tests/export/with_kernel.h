// What the tests of exported kernels start from.
#pragma once

#include <cstdlib>
#include <string>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace taut::test {

// B = A + 1, of n x 3, and a folder to export it to.
class WithKernel : public InFolder {
 protected:
  // In the test's folder. Gives the exit status, and keeps what was printed.
  int shell(const std::string& command) {
    const int status = std::system(fmt::format("cd '{}' && ({}) >printed 2>&1", path(""), command).c_str());
    printed_ = contents_of(path("printed"));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  const Expr n_ = size_var("n");
  const Tensor a_ = placeholder({n_, 3}, DType::f32, "A");
  const Tensor b_ = compute({n_, 3}, [&](Expr i, Expr j) { return a_(i, j) + 1; }, "B");
  const Schedule s_ = Schedule({b_});
  std::string printed_;
};

}  // namespace taut::test
