// Folding, guarding and simplifying keep every check that can fail, and every call.
#include <random>

#include "te/arith/facts.h"
#include "te/tensor/guards.h"
#include "tests/support/interpreter.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::Facts;
using detail::integer;
using detail::Op;

// Expressions in which much cancels or is decided, over two loops and a few checks that can each be made to fail.
class CheckedExpressions {
 public:
  static constexpr int checks = 3;

  explicit CheckedExpressions(uint64_t seed) : bits_(seed) {
    for (const Expr& loop : loops_) facts.bind(loop, integer(0), integer(3));
    for (int k = 0; k < checks; ++k) {
      leaves_.push_back(require(failing_ != k, number(below(2)), "check " + std::to_string(k)));
    }
  }

  Expr number(int depth) {
    if (depth == 0) return leaves_[below(leaves_.size())];
    const Expr a = number(depth - 1);
    const Expr b = number(below(depth));
    switch (below(12)) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return (a + b) - a;
      case 3: return a * below(3);
      case 4: return a % (1 + below(3));
      case 5: return (a * 4 + b) / (4 * (1 + below(2)));
      case 6: return (abs(a) + 1) / (abs(b) + 1);
      case 7: return min(a, b + (4 * below(3)));
      case 8: return cast(DType::i64, cast(DType::u8, a) % (1 + below(2)));
      case 9: return a - a + select(condition(depth - 1), a, b);
      default: return select(condition(depth - 1), a, b);
    }
  }

  Expr condition(int depth) {
    const Expr a = number(depth);
    const Expr b = below(2) == 0 ? number(0) : integer(below(12) - 3);
    const int kind = below(depth > 0 ? 7 : 4);
    if (kind < 4) return std::array{a < b, a >= b, a == b, cast(DType::u8, a) <= 255}[kind];
    const Expr rest = condition(depth - 1);
    return std::array{a < b && rest, a > b || rest, a < b && rest && a < b + 1}[kind - 4];
  }

  // For each point of the loops and each check: whether making that check fail makes one of the roots fail.
  std::vector<bool> failures(const std::vector<Expr>& roots) const {
    Environment environment;
    Interpreter interpreter(roots, environment);
    std::vector<bool> all;
    for (int point = 0; point < 3 * 3 * checks; ++point) {
      environment.variables[loops_[0]].integer = point % 3;
      environment.variables[loops_[1]].integer = point / 3 % 3;
      environment.variables[failing_].integer = point / 9;
      all.push_back(std::ranges::any_of(interpreter.run(), [](const Scalar* result) { return result->fault; }));
    }
    return all;
  }

  // The same where every node is evaluated, as in a kernel.
  std::vector<bool> eager_failures(const Expr& e) const { return failures(detail::find_all({e}, Op::check)); }

  Facts facts;

 private:
  int below(size_t count) { return static_cast<int>(bits_() % count); }

  std::mt19937_64 bits_;
  std::vector<Expr> loops_{detail::new_variable("i"), detail::new_variable("j")};
  Expr failing_ = detail::new_variable("failing");
  std::vector<Expr> leaves_ = loops_;
};

constexpr uint64_t checked_seeds = 1'500;

TEST(RandomChecks, SimplifyingALazyExpressionKeepsWhereEachFails) {
  uint64_t lose_one_by_value = 0;
  for (uint64_t seed = 0; seed < checked_seeds; ++seed) {
    CheckedExpressions random(seed);
    const Expr e = seed % 3 == 0 ? random.condition(2) : random.number(3);
    const std::vector<bool> expected = random.failures({e});
    for (const Expr& simple : {random.facts.simplify(e), random.facts.simplify_around_effects(e)}) {
      ASSERT_TRUE(random.failures({simple}) == expected) << "seed " << seed << ": " << e << " became " << simple;
    }
    if (random.failures({random.facts.simplify_value(e)}) != expected) ++lose_one_by_value;
  }
  EXPECT_GT(lose_one_by_value, checked_seeds / 5);  // So the rules were tempted.
}

TEST(RandomChecks, GuardingAndSimplifyingKeepWhereEachFails) {
  for (uint64_t seed = 0; seed < checked_seeds; ++seed) {
    CheckedExpressions random(seed);
    const Expr e = seed % 3 == 0 ? random.condition(2) : random.number(3);
    const std::vector<bool> expected = random.failures({e});
    const Expr guarded = detail::guard_effects({e}, Location::current()).roots[0];
    ASSERT_TRUE(random.eager_failures(guarded) == expected) << "seed " << seed << ": " << e << " became " << guarded;
    const Expr simple = random.facts.simplify(guarded);
    ASSERT_TRUE(random.eager_failures(simple) == expected) << "seed " << seed << ": " << e << " became " << simple;
  }
}

// Whether the kernel throws for an index from data that is out of range, when only `use` of the element is needed.
void expect_index_is_checked(DType type, const std::function<Expr(Expr)>& use) {
  const Tensor table = placeholder({4}, type, "table");
  const Tensor places = placeholder({16}, DType::i32, "places");
  const Tensor out = compute({16}, [&](Expr i) { return use(table(places(i))); });
  SCOPED_TRACE(printed(use(table(0))));
  std::vector<double> numbers(16, 3);
  numbers[9] = 4;
  const Given given{.inputs = {{places, vector_of(DType::i32, numbers)}}};
  ASSERT_TRUE(evaluate_reference({out}, given).error);
  EXPECT_REFUSED(result_of(Schedule({out}), {table, places, out}, given), "table(4)");
  Schedule in_vectors({out});
  in_vectors[out].vectorize(out.axis(0));
  EXPECT_REFUSED(result_of(in_vectors, {table, places, out}, given), "table(4)");
}

TEST(Checks, StayWhenTheValueThatIsReadCannotMatter) {
  const auto wide = [](const Expr& x) { return cast(DType::i64, x); };
  expect_index_is_checked(DType::u8, [&](Expr x) { return (wide(x) + 1) / (wide(x) + 1); });
  expect_index_is_checked(DType::u8, [](Expr x) { return x <= 255; });
  expect_index_is_checked(DType::u8, [&](Expr x) { return min(wide(x), -1); });
  expect_index_is_checked(DType::i64, [](Expr x) { return x % 1; });
  expect_index_is_checked(DType::i64, [](Expr x) { return x * 0; });
  expect_index_is_checked(DType::i32, [&](Expr x) { return wide(x) - wide(x); });
}

TEST(Checks, StayInAnAddressThatTheyCancelOutOf) {
  expect_index_is_checked(DType::u8, [&](Expr x) {
    return constant(vector_of(DType::f32, {7}))(cast(DType::i64, x) - cast(DType::i64, x));
  });
}

TEST(Checks, GoOnceTheyCannotFail) {
  const Expr i = detail::new_variable("i");
  const Facts facts = Facts().binding(i, integer(0), integer(8));
  EXPECT_EQ(printed(facts.simplify(require(i < 8, i, "holds") - i)), "0");
  EXPECT_EQ(printed(facts.simplify(select(i < 8, i, require(i < 4, i, "not taken")))), "i");
  const Expr is_small = require(i < 6, i, "has passed") < 4;
  EXPECT_EQ(printed(facts.assuming(is_small).simplify(is_small)), "true");
}

TEST(Checks, DoNotHinderAProof) {
  const Expr i = detail::new_variable("i");
  const Expr claim = require(0 <= i && i < 4, i, "is in range") < 4;
  EXPECT_TRUE(Facts().proves(claim));
  EXPECT_TRUE(detail::is_true(Facts().simplify_value(claim)));
  EXPECT_TRUE(Facts().simplify(claim)->has_check);
}

TEST(Calls, AreNeverDropped) {
  const Expr call = call_extern(DType::i64, "labs", {size_var()});
  for (const Expr& e :
       {call * 0, call - call, call % 1, cast(DType::u8, call) <= 255, select(call < 0, size_var(), 1) * 0}) {
    EXPECT_TRUE(Facts().simplify(e)->has_call) << e;
    EXPECT_TRUE(Facts().simplify_value(e)->has_call) << e;
  }
}

TEST(Reads, GoOnlyWhenSimplifiedSinceTheirChecksComeAfterFolding) {
  const Expr read = placeholder({4}, DType::i64)(size_var());
  EXPECT_TRUE((read * 0)->has_data);
  EXPECT_TRUE((read < 0 && false)->has_data);
  EXPECT_FALSE((false && read < 0)->has_data);
  EXPECT_EQ(printed(Facts().simplify(read * 0)), "0");
}

}  // namespace
}  // namespace taut::test
