// The simplifier, the limits and the prover: by example, and against enumeration.
#include "te/arith/facts.h"

#include <random>

#include "tests/support/interpreter.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::ConstantInterval;
using detail::Facts;
using detail::integer;

class KnownFacts : public ::testing::Test {
 protected:
  Expr variable(const std::string& name, int64_t begin, int64_t end) {
    const Expr v = detail::new_variable(name);
    facts.bind(v, integer(begin), integer(end));
    return v;
  }
  std::string simplified(const Expr& e) const { return printed(facts.simplify(e)); }
  std::pair<int, int> constant_bounds(const Expr& e) const {
    return {facts.constant_bounds(e).min, facts.constant_bounds(e).max};
  }

  Facts facts;
};

TEST_F(KnownFacts, DivisionUndoesFlattening) {
  const Expr row = variable("row", 0, 16);
  const Expr column = variable("column", 0, 40);
  EXPECT_EQ(simplified((row * 40 + column) / 40), "row");
  EXPECT_EQ(simplified((row * 40 + column) % 40), "column");
  EXPECT_EQ(simplified((row * 80 + column) / 8 - row * 10), "column / 8");
}

TEST_F(KnownFacts, DivisionUndoesFlatteningBySymbolicSize) {
  const Expr n = size_var("n");
  const Expr row = variable("row", 0, 16);
  const Expr column = detail::new_variable("column");
  facts.bind(column, integer(0), n);
  EXPECT_EQ(simplified((row * n + column) / n), "row");
  EXPECT_EQ(simplified((row * n + column) % n), "column");
}

TEST_F(KnownFacts, FlatteningUndoesDivision) {
  const Expr x = variable("x", -100, 100);
  EXPECT_EQ(simplified(x / 6 * 6 + x % 6), "x");
  EXPECT_EQ(simplified(x / 6 * 6 + x / 3 % 2 * 3 + x % 3), "x");
}

TEST_F(KnownFacts, QuotientIsConstantWithinOneBlock) {
  const Expr x = variable("x", 13, 16);
  EXPECT_EQ(simplified(x / 10), "1");
  EXPECT_EQ(simplified(x % 10), "x - 10");
}

TEST_F(KnownFacts, RemainderIsNarrowUnlessItWraps) {
  EXPECT_EQ(constant_bounds(variable("x", 13, 16) % 10), std::pair(3, 5));
  EXPECT_EQ(constant_bounds(variable("y", 3, 12) % 10), std::pair(0, 9));
}

TEST_F(KnownFacts, GuardBoundsTheSumThatItNames) {
  const Expr row = variable("outer", 0, 412) * 40 + variable("inner", 0, 40);
  EXPECT_FALSE(facts.proves(row < 16449));
  facts.assume(row < 16449);
  EXPECT_TRUE(facts.proves(row * 2 < 32897));
  EXPECT_FALSE(facts.proves(row * 2 < 32896));
  EXPECT_EQ(simplified(row / 16449), "0");
}

// Three loops, a size and maybe a guard, with every point at which they hold.
class RandomNest {
 public:
  explicit RandomNest(uint64_t seed) : bits_(seed) {
    points_ = {{1}, {3}, {4}, {0}};
    for (const char* name : {"x", "y", "z"}) add_loop(name);
    if (between(0, 1) == 0) return;
    const Expr guard = condition(1);
    const std::vector<int64_t> holds = values_of(guard);
    std::erase_if(points_, [&, k = 0](const Point&) mutable { return holds[k++] == 0; });
    facts.assume(guard);
    description += "if " + printed(guard) + ": ";
  }

  Expr number(int depth) {
    if (depth == 0) return variables_[between(0, std::ssize(variables_) - 1)];
    const Expr a = number(depth - 1);
    const auto other = [&] { return number(between(0, depth - 1)); };
    const int factor = std::array{2, 3, 4, 6, 8, 12, -3, 0}[between(0, 7)];
    switch (between(0, 15)) {
      case 0: return a + between(-9, 9);
      case 1: return a - other();
      case 2: return a * number(0);
      case 3:
      case 4: return a / factor;
      case 5:
      case 6: return a % factor;
      case 7: return between(0, 1) == 0 ? a / number(0) : a % number(0);
      case 8: return between(0, 1) == 0 ? min(a, other()) : max(a, other());
      case 9: return select(condition(depth - 1), a, other());
      case 10:
        return between(0, 1) == 0 ? abs(a) : cast(DType::i64, cast(between(0, 1) == 0 ? DType::i8 : DType::u8, a));
      case 11: return a / factor * factor * between(1, 2) + a % factor;
      default: return a * factor + other();
    }
  }

  Expr condition(int depth) {
    const Expr a = number(depth);
    const Expr b = between(0, 1) == 0 ? number(0) : integer(between(-5, 20));
    const int kind = between(0, depth > 0 ? 6 : 3);
    if (kind < 4) return std::array{a < b, a >= b, a == b, a != b}[kind];
    const Expr rest = condition(depth - 1);
    return std::array{a < b && rest, a > b || rest, !(a <= b && rest)}[kind - 4];
  }

  std::vector<int64_t> values_of(const Expr& e) const {
    Environment environment;
    Interpreter interpreter({e}, environment);
    std::vector<Scalar*> places;
    for (const Expr& variable : variables_) places.push_back(&environment.variables[variable]);
    std::vector<int64_t> values;
    for (const Point& point : points_) {
      for (size_t k = 0; k < point.size(); ++k) places[k]->integer = point[k];
      values.push_back(interpreter.run()[0]->integer);
    }
    return values;
  }

  Facts facts;
  std::string description;

 private:
  using Point = std::vector<int64_t>;

  int between(int64_t low, int64_t high) { return static_cast<int>(low + bits_() % (high - low + 1)); }

  void add_loop(const std::string& name) {
    const Expr begin = integer(between(0, 2) == 0 ? between(-6, 6) : 0);
    const Expr end = between(0, 3) == 0 ? number(0) + between(0, 2) : begin + between(1, 6);
    const std::vector<int64_t> ends = values_of(end);
    std::vector<Point> longer;
    for (size_t k = 0; k < points_.size(); ++k) {
      for (int64_t value = *begin.as_int(); value < ends[k]; ++value) longer.emplace_back(points_[k]).push_back(value);
    }
    points_ = std::move(longer);
    facts.bind(variables_.emplace_back(detail::new_variable(name)), begin, end);
    description += "for " + name + " in " + printed(begin) + ".." + printed(end) + ": ";
  }

  std::mt19937_64 bits_;
  std::vector<Expr> variables_{size_var("n")};
  std::vector<Point> points_;
};

constexpr uint64_t seeds = 3'000;

TEST(RandomFacts, SimplifyingKeepsEveryValue) {
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    RandomNest nest(seed);
    for (const Expr& e : {nest.number(2), nest.number(4), nest.condition(2)}) {
      const Expr simple = nest.facts.simplify(e);
      ASSERT_TRUE(nest.values_of(simple) == nest.values_of(e)) << nest.description << e << " became " << simple;
    }
  }
}

TEST(RandomFacts, SimplifyingAgainChangesNothing) {
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    RandomNest nest(seed);
    const Expr e = nest.number(3);
    if (nest.values_of(e).empty()) continue;  // Facts that contradict each other prove anything.
    const Expr once = nest.facts.simplify(e);
    const Expr twice = Facts(nest.facts).simplify(once);
    ASSERT_TRUE(twice.same_as(once)) << nest.description << e << " became " << once << " and then " << twice;
  }
}

TEST(RandomFacts, LimitsHoldEveryValue) {
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    RandomNest nest(seed);
    const Expr e = nest.number(3);
    const ConstantInterval limits = nest.facts.constant_bounds(e);
    for (const int64_t value : nest.values_of(e)) {
      ASSERT_TRUE((ConstantInterval{value, value}.within(limits))) << nest.description << e << " can be " << value;
    }
  }
}

TEST(RandomFacts, ProverAcceptsNoBoundThatIsOneTooTightAndMostThatAreExact) {
  uint64_t proved = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    RandomNest nest(seed);
    const Expr e = nest.number(2);
    const std::vector<int64_t> values = nest.values_of(e);
    if (values.empty()) continue;
    const auto [least, greatest] = std::ranges::minmax(values);
    ASSERT_FALSE(nest.facts.proves(e < greatest)) << nest.description << e << " can be " << greatest;
    ASSERT_FALSE(nest.facts.proves_at_most(integer(least + 1), e)) << nest.description << e << " can be " << least;
    if (nest.facts.proves(e <= greatest) || nest.facts.proves(e >= least)) ++proved;
  }
  EXPECT_GT(proved, seeds / 2);
}

TEST(Limits, OfAQuotientSurviveFactsThatContradictOneAnother) {
  const Expr x = detail::new_variable("x");
  const Expr divisor = detail::new_variable("divisor");
  detail::Facts facts;
  facts.bound(x, {0, 9});
  facts.bound(divisor, {1, 0});
  EXPECT_TRUE(facts.constant_bounds(x / divisor).max <= 9);
}

}  // namespace
}  // namespace taut::test
