// A checked build traps faults of the compiler's own, which no schedule can cause. So these write the loops by hand.
#include "lower/passes.h"
#include "tests/codegen/programs.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

class CheckedBuild : public ::testing::Test {
 protected:
  // Writes the first `written` elements of a stage of 8, and copies the first `read` to the output.
  std::vector<double> run(int64_t written, int64_t read) const {
    const BufferRef stage = buffer(i64, 8, "P"), out = buffer(i64, 16, "C");
    const Stmt fill = serial_loop(detail::integer(written), [&](const Expr& i) { return store(at(stage, i), i + 1); });
    const Stmt copy = vectorized(
        read, 4, [&](const Expr& i, const Expr& guard) { return store(at(out, i, guard), at(stage, i, guard)); });
    const Array result({16}, i64);
    kernel_of({}, {out}, detail::check_accesses(detail::Block{{fill, copy}, {stage}}), {.checked = true})(result);
    return numbers_of(result);
  }
};

TEST_F(CheckedBuild, PassesOverLanesThatAreMaskedOff) { EXPECT_EQ(run(6, 6)[5], 6); }

TEST_F(CheckedBuild, TrapsTheReadOfAnElementThatIsNotYetWritten) {
  EXPECT_THAT([&] { run(5, 6); }, ::testing::ThrowsMessage<Error>(HasSubstr("5 of P is read before it is written")));
}

TEST_F(CheckedBuild, TrapsAnAccessOutsideItsBuffer) {
  EXPECT_THAT([&] { run(9, 1); }, ::testing::ThrowsMessage<Error>(HasSubstr("8 of P, which has 8, is written")));
  EXPECT_THAT([&] { run(8, 9); }, ::testing::ThrowsMessage<Error>(HasSubstr("8 of P, which has 8, is read")));
}

}  // namespace
}  // namespace taut::test
