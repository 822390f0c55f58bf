// Each of the simplifier's rules: that it applies, that it keeps every value, and that it keeps a check under it.
#include "te/arith/facts.h"
#include "te/expr/walk.h"
#include "tests/support/interpreter.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::integer;

class Rules : public ::testing::Test {
 protected:
  Rules() {
    facts_.bind(i, integer(0), integer(4));
    facts_.bind(j, integer(0), integer(8));
    facts_.bind(k, integer(0), n);
    facts_.bind(x, integer(-40), integer(40));
  }

  void expect_rule(const Expr& before, std::string_view after) {
    SCOPED_TRACE(printed(before));
    EXPECT_EQ(printed(facts_.simplify(before)), after);
    expect_same_outcomes(before);
    // Again for each loop variable, with a check in its place that fails for some values.
    for (const Expr& variable : {i, j, k, x}) {
      const Expr checked = require((n + i + j) % 3 != 0, variable, "fails");
      if (detail::uses(before, variable)) expect_same_outcomes(detail::substitute(before, {{variable, checked}}));
    }
  }

  const Expr n = size_var("n");
  const Expr i = detail::new_variable("i");  // 0 to 3
  const Expr j = detail::new_variable("j");  // 0 to 7
  const Expr k = detail::new_variable("k");  // 0 to n - 1
  const Expr x = detail::new_variable("x");  // -40 to 39

 private:
  void expect_same_outcomes(const Expr& before) {
    const Expr after = facts_.simplify(before);
    Environment environment;
    Interpreter interpreter({before, after}, environment);
    // The variable takes each value from `begin` to `end`, unless it is not used.
    const auto sweep = [&](const Expr& variable, int64_t begin, int64_t end, const auto& inside) {
      int64_t& value = environment.variables[variable].integer;
      const int64_t stop = detail::uses(before, variable) ? end : begin + 1;
      for (value = begin; value < stop && !HasFailure(); ++value) inside(value);
    };
    const auto compare = [&](int64_t /*x*/) {
      const auto results = interpreter.run();
      ASSERT_EQ(results[1]->fault != nullptr, results[0]->fault != nullptr) << before << " became " << after;
      ASSERT_TRUE(results[0]->fault || results[1]->integer == results[0]->integer) << before << " became " << after;
    };
    sweep(n, 3, 6, [&](int64_t size) {
      sweep(k, 0, size, [&](int64_t) {
        sweep(i, 0, 4, [&](int64_t) { sweep(j, 0, 8, [&](int64_t) { sweep(x, -40, 40, compare); }); });
      });
    });
  }

  detail::Facts facts_;
};

TEST_F(Rules, OfPolynomials) {
  expect_rule((i + 2) * 3 - i, "i * 2 + 6");
  expect_rule(j + i, "i + j");
  expect_rule(i + 1 + j, "i + j + 1");
  expect_rule(x - x, "0");
  expect_rule(x * (j - j), "0");
  expect_rule(x * n - n * x + i, "i");
  expect_rule(-(i - 5), "5 - i");
  expect_rule(detail::wrapping(i + j) - j, "i");
}

TEST_F(Rules, OfDivisionByAConstant) {
  expect_rule((16 * i + x) / 8, "i * 2 + x / 8");
  expect_rule((16 * i + x) % 8, "x % 8");
  expect_rule((8 * i + j) / 8, "i");
  expect_rule((8 * i + j) % 8, "j");
  expect_rule((j + 11) % 10, "j + 1");
  expect_rule(x % 1, "0");
  expect_rule((8 * x + j) / 32, "x / 4");
  expect_rule((8 * x + j) % 32, "j + x % 4 * 8");
  expect_rule((x - x / 4 * 4 + 4 * i + 4) / 8, "(i + 1) / 2");
  expect_rule(x / 4 / 2, "x / 8");
  expect_rule((x / 4 + i) / 2, "(i * 4 + x) / 8");
  expect_rule((x % 12 + i) % 3, "(i + x) % 3");
  expect_rule(x % 32 / 8, "x / 8 % 4");
}

TEST_F(Rules, OfDivisionByASum) {
  expect_rule((n * i + k) / n, "i");
  expect_rule(((n + 2) * i + k) % (n + 2), "k");
  expect_rule((n * i - k - 1) / n, "i - 1");
  expect_rule((n * i + x) / n, "i + x / n");
  expect_rule((j + 1) / (j + 1), "1");
}

TEST_F(Rules, OfRecombining) {
  expect_rule(6 * (x / 6) + x % 6, "x");
  expect_rule(n * (x / n) + x % n, "x");
  expect_rule(8 * (x / 6) + x % 6, "x + x / 6 * 2");
  expect_rule(6 * (x / 6 % 4) + x % 6, "x % 24");
}

TEST_F(Rules, OfChoices) {
  expect_rule(min(min(x, n), x + 1), "min(x, n)");
  expect_rule(max(max(x, j) + 1, x), "max(x + 1, j + 1)");
  expect_rule(min(j, i + 8), "j");
  expect_rule(max(k, n), "n");
  expect_rule(abs(j), "j");
  expect_rule(select(x < 0, select(x < 0, i, j), k), "select(x < 0, i, k)");
  expect_rule(select(x < 0, i, select(x < 0, j, k)), "select(x < 0, i, k)");
  expect_rule(select(x < 0, i + j, j + i), "i + j");
  expect_rule(select(j < 8, i, x), "i");
}

TEST_F(Rules, OfCasts) {
  expect_rule(cast(DType::i64, cast(DType::u8, j)), "j");
  expect_rule(cast(DType::i64, cast(DType::u8, j) + 1), "j + 1");
  expect_rule(cast(DType::i64, cast(DType::u8, j) % 1), "0");
  expect_rule(cast(DType::i64, cast(DType::u8, x)), "i64(u8(x))");
}

TEST_F(Rules, OfComparisons) {
  expect_rule(j < 8, "true");
  expect_rule(n <= k, "false");
  expect_rule(cast(DType::u8, x) <= 255, "true");
  expect_rule(j == i + 8, "false");
  expect_rule(x + i != i + x, "false");
  expect_rule(x / 8 < 3, "x < 24");
  expect_rule(x / 8 <= 3, "x < 32");
  expect_rule(3 < x / 8, "32 <= x");
  expect_rule(-3 <= x / 8, "-24 <= x");
}

TEST_F(Rules, OfConnectives) {
  expect_rule(x < n && x + 4 < n, "x + 4 < n");
  expect_rule(x + 4 < n && j < 3 && x < n, "x + 4 < n && j < 3");
  expect_rule(x < 3 && j < 3 && 5 < x, "false");
  expect_rule(x < 3 && 8 <= j, "false");
  expect_rule(x < n || n <= x + 1, "true");
  expect_rule(x < 3 || x < 5, "x < 5");
  expect_rule(x < 5 || x < 3, "x < 5");
  expect_rule(x < 3 || j < 8, "true");
}

}  // namespace
}  // namespace taut::test
