// A host can stop the compiler, and go on using it.
#include "runtime/interruption.h"

#include "codegen/build.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

TEST(Interruption, StopsEachLongStepAndChangesNothing) {
  const Tensor x = placeholder({64, 64}, DType::f32), y = op::softmax(op::matmul(x, x));
  Schedule s({y});
  const Program program = lower(s, {x, y});
  std::atomic<bool> is_wanted = true;
  const detail::Interruptible interruptible(&is_wanted);
  EXPECT_THROW(infer_bound(s), detail::Interrupted);
  EXPECT_THROW(explain(s), detail::Interrupted);
  EXPECT_THROW(detail::compile(program), detail::Interrupted);
  is_wanted = false;
  EXPECT_TRUE(build(s, {x, y}).defined());
}

}  // namespace
}  // namespace taut::test
