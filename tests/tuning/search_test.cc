// The moves, the pruning and the units of the search. None of these tests depends on a timing.
#include <taut/taut.h>

#include "autoschedule/search/moves.h"
#include "autoschedule/search/tuner.h"
#include "autoschedule/search/units.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using namespace detail;

struct Graph {
  std::vector<Tensor> arguments;

  std::shared_ptr<TuningProblem> problem() const {
    return problem_for({Schedule({arguments.back()}), arguments, {}}, 2, {});
  }
  Trace automatic() const {
    Schedule s({arguments.back()});
    auto_schedule(s);
    return s.trace();
  }
  AssertionResult is_right(const Trace& trace) const {
    Schedule s({arguments.back()});
    s.replay(trace);
    return matches_reference(s, arguments);
  }
};

// Two products of integers with a stencil between them, and stages inside the rows of the last.
Graph mixed_graph() {
  const Tensor a = placeholder({36, 20}, DType::i32, "a"), b = placeholder({20, 40}, DType::i32, "b");
  const Tensor product = op::matmul(a, b);
  const Tensor near = compute({34, 40}, [&](Expr i, Expr j) { return product(i, j) + product(i + 2, j); }, "near");
  const Tensor mixed = op::matmul(near, constant(random_array(DType::i32, {40, 24}, 1)));
  const Tensor peak = op::reduce_max(mixed, {1});
  return {{a, b, compute({34, 24}, [&](Expr i, Expr j) { return mixed(i, j) - peak(i); }, "output")}};
}

TEST(Moves, EachAppliesSomewhereAndKeepsTheValues) {
  const Graph graph = mixed_graph();
  const auto problem = graph.problem();
  const Tensor output = graph.arguments.back();
  Schedule in_rows({output});
  const auto [rows, row] = in_rows[output].split(output.axis(0), 8);
  in_rows[output].split(row, 4);
  for (const Tensor& stage : in_rows.tensors()) {
    if (!stage->formula.is_input() && !stage.same_as(output)) {
      in_rows[stage].compute_at(in_rows[output], in_rows[output].loops()[1]);
    }
  }
  const Tensor mixed = output->formula.sources()[0], near = mixed->formula.sources()[0];
  const Schedule nested({output});
  nested[near].compute_at(nested[mixed], mixed.axis(0));
  nested[near->formula.sources()[0]].compute_at(nested[near], near.axis(0));
  const std::array starts{graph.automatic(), Schedule({output}).trace(), in_rows.trace(), nested.trace()};
  const SearchSpace space = units_of(problem, Contender(*problem, starts[1]))[0].space;

  std::mt19937_64 random;
  int number = 0;
  for (const auto move : {resize_tile, flip_tail, move_loop, block_loop, unroll_loop, widen_loop, share_loop,
                          group_steps, redraw_loops, turn_lanes, move_stage, take_in_producers, feed_tiles,
                          slide_window, change_layout, change_prefetch, copy_operand, copy_result}) {
    SCOPED_TRACE("move " + std::to_string(number++));
    int checked = 0;
    for (int attempt = 0; attempt < 600 && checked < 2; ++attempt) {
      const Trace& start = starts[attempt % starts.size()];
      Variation v(space, start, {}, random);
      v.focus = v.below(space.is_free.size());
      try {
        if (!v.is_free(v.data())) continue;
        move(v);
        lower(v.s, graph.arguments);
      } catch (const InternalError&) {
        throw;
      } catch (const Error&) {
        continue;
      } catch (const NoSuchMove&) {
        continue;
      }
      checked += v.trace().to_text() == start.to_text() ? 0 : 1;
      EXPECT_TRUE(graph.is_right(v.trace())) << v.trace().as_cpp();
    }
    EXPECT_EQ(checked, 2);
  }
}

TEST(Pruning, BoundsRuleOutRecomputingButNotASlidingWindow) {
  const Tensor x = placeholder({288, 64}, DType::f32, "x");
  const Tensor costly = compute(x.shape(), [&](Expr i, Expr j) {
    return exp(sqrt(erf(tanh(log((sin(x(i, j)) * cos(x(i, j))) + (x(i, j) * 3) + (1 / x(i, j)))))));
  });
  const Axis k = reduce_axis(33);
  const Tensor y = compute({256, 64}, [&](Expr i, Expr j) { return sum(costly(i + k, j), {k}); });
  Schedule s({y});
  const Effort at_root = effort_of(s, {}, find_target());
  s[costly].compute_at(s[y], y.axis(0));
  EXPECT_TRUE(cannot_win(effort_of(s, {}, find_target()), at_root));
  s[costly].store_root();
  EXPECT_FALSE(cannot_win(effort_of(s, {}, find_target()), at_root));
}

// Layers of which the odd ones are equal, and so are the even ones.
Graph layers() {
  const Tensor x = placeholder({8, 16}, DType::i32, "x");
  Tensor t = x;
  for (int k = 0; k < 28; ++k) {
    const Tensor weights = constant(random_array(DType::i32, {*t.shape()[1].as_int(), k % 2 == 0 ? 32 : 16}, k));
    t = op::matmul(t, weights);
  }
  return {{x, t}};
}

TEST(Units, EqualLayersAreOneUnitWhoseScheduleGoesToEachSite) {
  const Graph graph = layers();
  const auto problem = graph.problem();
  const Contender start(*problem, graph.automatic());
  start.time();
  const std::vector<TuningUnit> units = units_of(problem, start);
  ASSERT_EQ(units.size(), 2);

  UnitTraces unchanged;
  for (const TuningUnit& unit : units) {
    EXPECT_EQ(unit.sites.size(), 14);
    Contender(*unit.problem, unit.start).time();
    unchanged.emplace_back(&unit, unit.start);
  }
  EXPECT_EQ(Contender(*problem, with_units(start.trace(), unchanged)).hash(), start.hash());

  Schedule other = units[0].space.given;
  const Tensor root = other.tensors().back();
  const Tensor copy = other.cache_write(root, "marked");
  other[copy].compute_at(other[root], other[root].split(root.axis(0), 3).first);
  const Trace whole = with_units(start.trace(), {{&units[0], other.trace()}});
  EXPECT_EQ(occurrences(whole.as_cpp(), "\"marked\""), 14);
  EXPECT_TRUE(graph.is_right(whole));
}

TEST(Tune, LeavesTheUsersStagesAndHandlesAsTheyAre) {
  const Graph graph = mixed_graph();
  const Tensor output = graph.arguments.back();
  Schedule s({output});
  const Tensor local = s.cache_write(output, "own");
  const auto [outer, inner] = s[output].split(output.axis(0), 5);
  s[local].compute_at(s[output], outer);
  const std::string choices = tune(s, graph.arguments, {}, {.seconds = 1, .cached = false, .quiet = true});
  EXPECT_THAT(choices, Not(HasSubstr("s[output")));
  EXPECT_TRUE(same(s[output].loops(), {outer, inner, output.axis(1)}));
  EXPECT_EQ(held_by(s, local), 5 * 24);
  EXPECT_TRUE(matches_reference(s, graph.arguments));
}

}  // namespace
}  // namespace taut::test
