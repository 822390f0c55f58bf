#include <cmath>
#include <map>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;
using State = std::vector<Tensor>;

struct Lstm {
  static constexpr int64_t batch = 3, inputs = 5, width = 12;

  explicit Lstm(const Expr& length) : x(placeholder({length, batch, inputs}, f32, "x")) {
    const auto round = [&](Expr t, const State& state) {
      const Axis k = reduce_axis(inputs), r = reduce_axis(width);
      const auto sums = [&](Expr b, Expr j) {
        return sum(x(t, b, k) * w(k, j), {k}) + sum(state[0](b, r) * u(r, j), {r});
      };
      gates = compute({batch, 4 * width}, sums, "gates");
      const auto gate = [&](int which, Expr b, Expr j) { return gates(b, (which * width) + j); };
      const auto cell = [&](Expr b, Expr j) {
        return (sigmoid(gate(1, b, j)) * state[1](b, j)) + (sigmoid(gate(0, b, j)) * tanh(gate(2, b, j)));
      };
      c = compute({batch, width}, cell, "c");
      h = compute({batch, width}, [&](Expr b, Expr j) { return sigmoid(gate(3, b, j)) * tanh(c(b, j)); }, "h");
      return std::vector{h, c};
    };
    results = recur(length, {h0, c0}, round, {.keep_rounds = true});
  }

  std::vector<Tensor> outputs() const { return {results[0], results[1], results[2]}; }
  std::vector<Tensor> arguments() const { return {x, w, u, h0, c0, results[0], results[1], results[2]}; }

  Tensor x, w = placeholder({inputs, 4 * width}, f32, "W"), u = placeholder({width, 4 * width}, f32, "U");
  Tensor h0 = placeholder({batch, width}, f32, "h0"), c0 = placeholder({batch, width}, f32, "c0");
  Tensor gates, c, h;
  std::vector<Tensor> results;
};

// The last h, the last c and each h, in doubles.
std::array<std::vector<double>, 3> lstm_by_a_plain_loop(const std::vector<Array>& arrays) {
  const std::vector<double> x = numbers_of(arrays[0]), w = numbers_of(arrays[1]), u = numbers_of(arrays[2]);
  std::vector<double> h = numbers_of(arrays[3]), c = numbers_of(arrays[4]), all;
  const auto logistic = [](double value) { return 1 / (1 + std::exp(-value)); };
  constexpr int64_t n = Lstm::width;
  for (int64_t row = 0; row < arrays[0].shape()[0] * Lstm::batch; ++row) {
    const int64_t start = row % Lstm::batch * n;
    std::vector<double> gates(4 * n);
    for (int64_t j = 0; j < 4 * n; ++j) {
      for (int64_t k = 0; k < Lstm::inputs; ++k) gates[j] += x[(row * Lstm::inputs) + k] * w[(k * 4 * n) + j];
      for (int64_t k = 0; k < n; ++k) gates[j] += h[start + k] * u[(k * 4 * n) + j];
    }
    for (int64_t j = 0; j < n; ++j) {
      c[start + j] = (logistic(gates[n + j]) * c[start + j]) + (logistic(gates[j]) * std::tanh(gates[(2 * n) + j]));
      all.push_back(h[start + j] = logistic(gates[(3 * n) + j]) * std::tanh(c[start + j]));
    }
  }
  return {h, c, all};
}

void expect_lstm_matches_a_plain_loop(const Lstm& lstm, const Schedule& s) {
  const Kernel kernel = build(s, lstm.arguments());
  for (const int64_t length : {0, 1, 2, 7}) {
    const std::vector<Array> arrays = arrays_for(lstm.arguments(), {.sizes = {{lstm.x.shape()[0], length}}});
    for (size_t input = 0; input < 5; ++input) {
      for (size_t k = 0; float& value : arrays[input].values<float>()) {
        value = std::sin(static_cast<float>(++k + input));
      }
    }
    kernel.run(arrays);
    for (size_t k = 5; const std::vector<double>& expected : lstm_by_a_plain_loop(arrays)) {
      EXPECT_THAT(numbers_of(arrays[k++]), ::testing::Pointwise(::testing::DoubleNear(1e-4), expected)) << length;
    }
  }
}

TEST(Recur, AnLstmOfSymbolicLengthMatchesAPlainLoop) {
  const Lstm lstm(size_var("length"));
  expect_lstm_matches_a_plain_loop(lstm, Schedule(lstm.outputs()));
}

TEST(Recur, ABodyThatNeverRunsMayReadAnEmptySequence) {
  const Lstm lstm(0);
  EXPECT_TRUE(matches_reference(Schedule(lstm.outputs()), lstm.arguments()));
}

TEST(Recur, TheStagesOfTheBodyAreScheduledLikeAnyOthers) {
  const Lstm lstm(size_var("length"));
  const Schedule s(lstm.outputs());
  for (const Tensor& state : {lstm.c, lstm.h}) {
    s[state].parallel(state.axis(0)).vectorize(s[state].split(state.axis(1), 8).second);
  }
  s[lstm.gates].compute_inline();
  expect_lstm_matches_a_plain_loop(lstm, s);
}

TEST(Recur, TheAutomaticScheduleVectorizesTheBody) {
  const Lstm lstm(size_var("length"));
  Schedule s(lstm.outputs());
  auto_schedule(s);
  expect_lstm_matches_a_plain_loop(lstm, s);
  const std::string loops = printed(lower(s, lstm.arguments()));
  EXPECT_THAT(loops.substr(loops.find("for t in")), HasSubstr("vectorized for"));
}

// next(b, j) = state(b, j) + the sum of row b of the state + x(t, b)
struct Mixing {
  explicit Mixing(const RecurOptions& options = {}) {
    const auto round = [&](Expr t, const State& state) {
      const Axis k = reduce_axis(6);
      table = compute({6}, [](Expr j) { return cast(i32, j * j); }, "table");
      total = compute({4}, [&](Expr b) { return sum(state[0](b, k), {k}); }, "total");
      next = compute({4, 6}, [&](Expr b, Expr j) { return state[0](b, j) + total(b) + table(j) + x(t, b); }, "next");
      return next;
    };
    results = recur(5, start, round, options, "mix");
  }

  Tensor raw = placeholder({9, 4}, i32, "raw"), x = plus_one(raw, "x"), start = placeholder({4, 6}, i32, "start");
  Tensor table, total, next;
  std::vector<Tensor> results;
};

TEST(Recur, AStateHasTwoCopiesAndEachStageIsComputedOnlyAsOftenAsItChanges) {
  const Mixing mix;
  const Schedule s({mix.results[0]});
  const std::vector arguments{mix.raw, mix.start, mix.results[0]};
  EXPECT_TRUE(matches_reference(s, arguments));
  EXPECT_EQ(held_by(s, mix.next), 2 * 24);
  EXPECT_EQ(evaluations_of(s, arguments, mix.next), 5 * 24);
  EXPECT_EQ(evaluations_of(s, arguments, mix.table), 6);
  EXPECT_EQ(evaluations_of(s, arguments, mix.x), 5 * 4);
  EXPECT_TRUE(verify_bounds(s).proved());

  const Explanation explanation = explain(s);
  EXPECT_THAT(explanation.warnings, ::testing::IsEmpty());
  EXPECT_EQ(explanation.stage(mix.total).computed_at, "mix.rounds.t");
  EXPECT_EQ(explanation.stage(mix.total).recompute_factor, 1);
}

TEST(Recur, AStateHoldsOnlyWhatTheResultsNeed) {
  const Mixing mix;
  const Tensor part = compute({2}, [&](Expr j) { return mix.results[0](2, j); });
  const Schedule s({part});
  const std::vector arguments{mix.raw, mix.start, part};
  EXPECT_TRUE(matches_reference(s, arguments));
  EXPECT_THAT(extents_of(s, mix.next), ElementsAre(1, 6));  // The sum needs all of row 2, and no other row.
  EXPECT_EQ(evaluations_of(s, arguments, mix.x), 5);
}

TEST(Recur, AStateThatNothingNeedsIsNotComputed) {
  const Tensor a = placeholder({4}, i32), b = placeholder({4}, i32);
  Tensor unneeded;
  const Tensor last = recur(3, {a, b}, [&](Expr /*t*/, const State& state) {
    return std::vector{plus_one(state[0], "A"), unneeded = op::add(state[0], state[1])};
  })[0];
  EXPECT_EQ(evaluations_of(Schedule({last}), {a, b, last}, unneeded), 0);
  EXPECT_TRUE(matches_reference(Schedule({last}), {a, b, last}));
}

TEST(Recur, StatesMaySwapStayOrBeReplacedByATensorFromOutside) {
  const Tensor a = placeholder({3}, i32), b = placeholder({3}, i32), c = placeholder({3}, i32);
  const State last = recur(3, {a, b, a, a, a}, [&](Expr /*t*/, const State& state) {
    return std::vector{state[1], state[0], state[2], c, state[0]};
  });
  std::vector arguments{a, b, c};
  arguments.insert(arguments.end(), last.begin(), last.end());
  const std::vector<Array> arrays = arrays_for(arguments);
  build(Schedule(last), arguments, {.checked = true}).run(arrays);
  for (size_t k = 3; const size_t source : {1, 0, 0, 2, 0}) {
    EXPECT_EQ(numbers_of(arrays[k++]), numbers_of(arrays[source]));
  }
}

// The Collatz sequence, until it reaches 1.
State collatz(const Tensor& start, const Expr& most_steps, bool keep_rounds) {
  const auto round = [](Expr /*t*/, const State& n) {
    return compute({}, [&] { return select(n[0]() % 2 == 0, n[0]() / 2, (3 * n[0]()) + 1); });
  };
  return recur(most_steps, start, round, {keep_rounds, [](const State& n) { return n[0]() == 1; }});
}

TEST(Recur, ItStopsOnAConditionAndGivesTheRoundsRun) {
  const Tensor start = placeholder({}, i64);
  const State results = collatz(start, int64_t{1} << 39, false);  // It would never end if it only skipped rounds.
  const Kernel kernel = build(Schedule(results), {start, results[0], results[1]});
  const Array last({}, i64), rounds({}, i64);
  for (const auto& [from, expected] : {std::pair(27, 111), std::pair(6, 8), std::pair(1, 0)}) {
    kernel(from, last, rounds);
    EXPECT_THAT(numbers_of(last), ElementsAre(1));
    EXPECT_THAT(numbers_of(rounds), ElementsAre(expected));
  }
}

TEST(Recur, RoundsThatAreNotRunAreKeptAsZeros) {
  const Tensor start = compute({}, [] { return cast(i64, 5); });
  const Tensor kept = collatz(start, 7, true)[1];
  EXPECT_THAT(result_of(Schedule({kept}), {kept}), ElementsAre(16, 8, 4, 2, 1, 0, 0));
  const Tensor cut_short = collatz(start, 2, false)[1];
  EXPECT_THAT(result_of(Schedule({cut_short}), {cut_short}), ElementsAre(2));
}

TEST(Recur, FurtherTensorsOfTheBodyCanBeKept) {
  const Tensor one = compute({}, [] { return cast(i64, 1); });
  const auto round = [](Expr t, const State& power) {
    return std::vector{compute({}, [&] { return 2 * power[0](); }),
                       compute({2}, [&](Expr i) { return power[0]() + (i * t); })};
  };
  const State results = recur(3, one, round, {.keep_rounds = true});
  ASSERT_EQ(results.size(), 3);
  EXPECT_THAT(result_of(Schedule({results[2]}), {results[2]}), ElementsAre(1, 1, 2, 3, 4, 6));
}

TEST(Recur, RecurrencesNest) {
  const Tensor zero = compute({}, [] { return cast(i64, 0); });
  const Tensor total = recur(4, zero, [&](Expr i, const State& outer) {
    const Tensor inner = recur(3, zero, [&](Expr j, const State& sum) {
      return compute({}, [&] { return sum[0]() + (i * j) + outer[0](); });
    })[0];
    return plus_one(inner, "next");
  })[0];
  int64_t expected = 0;
  for (int64_t i = 0; i < 4; ++i) expected = (3 * expected) + (3 * i) + 1;
  EXPECT_THAT(result_of(Schedule({total}), {total}, {}, {.checked = true}), ElementsAre(expected));
  EXPECT_TRUE(matches_reference(Schedule({total}), {total}));
}

TEST(Recur, AScatterAndAnExternStageRunInEachRound) {
  const Tensor start = placeholder({5}, i32);
  const Tensor last = recur(4, start, [](Expr t, const State& state) {
    const Tensor reversed = extern_stage({5}, {i32}, {state[0]}, reverse_elements)[0];
    return scatter(reversed, {}, [&] { return Update{{t}, state[0](1) + 1}; });
  })[0];
  EXPECT_TRUE(matches_reference(Schedule({last}), {start, last}));
}

TEST(Recur, AWindowSlidesAlongTheRounds) {
  const Tensor raw = placeholder({12}, i32), x = plus_one(raw, "x"), start = placeholder({1}, i32);
  Tensor next;
  const Tensor last = recur(10, start, [&](Expr t, const State& state) {
    return next = compute({1}, [&](Expr i) { return (state[0](i) * x(t)) + x(t + 1) - x(t + 2); });
  })[0];
  const Schedule s({last});
  s[x].compute_at(s[next], next.axis(0)).store_root();
  EXPECT_TRUE(matches_reference(s, {raw, start, last}));
  EXPECT_EQ(evaluations_of(s, {raw, start, last}, x), 12);
}

TEST(Recur, ARewriteOfItsInputsKeepsIt) {
  const Mixing mix;
  EXPECT_EQ(operation_of(mix.results[0]).name, "recur");
  const auto is_x = pattern::wildcard().satisfies([&](const Tensor& tensor) { return tensor.same_as(mix.x); });
  const auto as_an_add = [&](const pattern::Match& /*match*/) { return op::add(mix.raw, 1); };
  const Tensor rewritten = graph::rewrite({mix.results[0]}, {{is_x, as_an_add}})[0];
  EXPECT_FALSE(rewritten.same_as(mix.results[0]));
  const Given given{.inputs = {{mix.raw, counting(i32, {9, 4})}, {mix.start, counting(i32, {4, 6})}}};
  EXPECT_EQ(result_of(Schedule({rewritten}), {mix.raw, mix.start, rewritten}, given),
            numbers_of(reference_of(mix.results[0], given)));
}

TEST(Recur, MisuseIsRefusedWithItsCause) {
  const Tensor a = placeholder({4}, i32, "a"), wide = placeholder({5}, i32, "wide");
  const auto same = [](Expr /*t*/, const State& state) { return state; };
  EXPECT_REFUSED(recur(3, a, [&](Expr, const State&) { return wide; }), here(), "starts as i32(4", "wide");
  EXPECT_REFUSED(recur(3, {a, a}, [&](Expr, const State&) { return a; }), "2 states", "returns 1");
  EXPECT_REFUSED(recur(3, a, [&](Expr, const State&) { return std::vector{a, a}; }), "keep_rounds");
  EXPECT_REFUSED(recur(a(0), a, same), "depends on data");
  EXPECT_REFUSED(recur(-1, a, same), "negative");
  EXPECT_REFUSED(recur(3, a, same, {.until = [](const State& state) { return state[0](0); }}), "boolean");
  EXPECT_REFUSED(recur(3, a, [&](Expr t, const State&) { return compute({t}, [](Expr i) { return i; }); }), "extent");

  const Mixing mix;
  EXPECT_REFUSED(Schedule({mix.total}), "total", "only inside a round", "keep_rounds");
  const Schedule s({mix.results[0]});
  EXPECT_REFUSED(s[mix.next].compute_inline(), "straight into mix.states0");
  std::map<std::string, Tensor> parts;
  for (const Tensor& part : s.tensors()) parts[part.name()] = part;
  const Tensor rounds = parts.at("mix.rounds");
  EXPECT_REFUSED(s[rounds].parallel(rounds.reduce_axis(0)), "one by one");
  EXPECT_REFUSED(parts.at("mix.states0")(0, 0, 0), "cannot be read");
}

}  // namespace
}  // namespace taut::test
