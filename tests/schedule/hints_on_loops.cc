// The hints for a stage's loops: their splits, their order, their marks and rfactor.
#include "tests/schedule/hint_cases.h"

namespace taut::test {
namespace {

using enum DType;

// Schedules the last element of A that is not 0, by loops over the rows and the columns.
Stage start_with_last_nonzero(HintGraph& g, Algebra algebra) {
  const Axis row = reduce_axis(8, "row"), column = reduce_axis(8, "column");
  const Reducer last(0, [](Expr kept, Expr next) { return select(next != 0, next, kept); }, algebra);
  g.start_anew({g.a, compute({}, [&] { return reduce(last, g.a(row, column), {row, column}); }, "last")});
  return g.s[g.arguments.back()];
}

// Schedules a sum of each row of A, as far as a length that comes from data.
Stage start_with_ragged_sums(HintGraph& g) {
  const Tensor lengths = placeholder({8}, i32, "lengths");
  const auto row_sum = [&](Expr row) {
    const Axis column = reduce_axis(lengths(row), "column");
    return sum(g.a(row, column), {column});
  };
  g.start_anew({g.a, lengths, compute({8}, row_sum, "sums")});
  return g.s[g.arguments.back()];
}

// Schedules the sum of a triangle of A, plane by plane.
Stage start_with_triangle(HintGraph& g) {
  const Axis plane = reduce_axis(2, "plane"), row = reduce_axis(8, "row"), column = reduce_axis(row, "column");
  g.start_anew({g.a, compute({}, [&] { return sum(g.a(row, column), {plane, row, column}); }, "triangle")});
  return g.s[g.arguments.back()];
}

// Schedules the running sums of the rows of B, with their axis split by 4.
struct SplitScan {
  explicit SplitScan(HintGraph& g) : sums(op::cumsum(g.b, 1)) {
    g.start_anew({g.a, sums});
    std::tie(outer, inner) = g.s[sums].split(sums.axis(1), 4);
  }

  Tensor sums;
  Axis outer, inner;
};

std::vector<HintCase> hints_on_scans() {
  return {
      {"RfactorOfAScan", "make the outer loop of its axis parallel instead",
       [](HintGraph& g, bool follow) {
         const SplitScan scan(g);
         follow ? void(g.s[scan.sums].parallel(scan.outer)) : void(g.s.rfactor(scan.sums, scan.outer));
       }},
      {"ScanOutOfOrder", "keep the outer loop of each split outside the inner one",
       [](HintGraph& g, bool follow) {
         const SplitScan scan(g);
         if (!follow) g.s[scan.sums].reorder({scan.inner, scan.outer});
       }},
      {"LanesOfAScanThatAreApart", "mark the innermost loop of that axis",
       [](HintGraph& g, bool follow) {
         const SplitScan scan(g);
         g.s[scan.sums].vectorize(follow ? scan.inner : scan.outer);
       }},
      {"ThreadsInsideAScan", "mark the outermost loop of that axis",
       [](HintGraph& g, bool follow) {
         const SplitScan scan(g);
         g.s[scan.sums].parallel(follow ? scan.outer : scan.inner);
       }},
      {"CallInsideAParallelScan", "make the call in a stage of its own",
       [](HintGraph& g, bool follow) {
         const auto call = [&](Expr t) { return call_extern(i64, "labs", {cast(i64, g.a(0, t))}); };
         const Tensor called = compute({8}, call);
         const Reducer plus(0, [](Expr a, Expr b) { return a + b; }, Algebra::associative);
         g.start_anew({g.a, scan({8}, 0, plus, [&](Expr t) { return follow ? called(t) : call(t); })});
         g.s[g.arguments[1]].parallel(g.s[g.arguments[1]].split(g.arguments[1].axis(0), 4).first);
       }},
      {"StageInsideAParallelScan", "compute that stage outside this loop",
       [](HintGraph& g, bool follow) {
         const SplitScan scan(g);
         g.s[scan.sums].parallel(scan.outer);
         g.s[g.b].compute_at(g.s[scan.sums], follow ? scan.sums.axis(0) : scan.outer);
       }},
  };
}

std::vector<HintCase> hints_on_splits_and_fuses() {
  return {
      {"SplitOfAMarkedLoop", "split and fuse before marking a loop",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.c].vectorize(g.j);
         g.s[g.c].vectorize(g.s[g.c].split(g.j, 4).second);
       }},
      {"FuseOfALoopWithAPrefetch", "split and fuse before marking a loop",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.c].prefetch(g.b, g.i, 1);
         g.s[g.c].prefetch(g.b, g.s[g.c].fuse({g.i, g.j}), 1);
       }},
      {"ShiftedReductionLoop", "leave the tail guarded",
       [](HintGraph& g, bool follow) { g.s[g.c].split(g.k, 3, {.tail = follow ? Tail::guard : Tail::shift}); }},
      {"FuseOfOneLoop", "name the loops to fuse, outermost first",
       [](HintGraph& g, bool follow) { g.s[g.c].fuse(follow ? std::vector{g.i, g.j} : std::vector{g.i}); }},
      {"FuseOfLoopsThatAreApart", "reorder them first",
       [](HintGraph& g, bool follow) {
         if (follow) g.s[g.c].reorder({g.j, g.i});
         g.s[g.c].fuse({g.j, g.i});
       }},
      {"FuseOfTwoKindsThatAreAlsoApart", "fuse loops of one kind",
       [](HintGraph& g, bool follow) { g.s[g.c].fuse({g.i, follow ? g.j : g.k}); }},
      {"FuseOfLoopsThatMustKeepTheirOrder", "fuse neighbouring loops, in the order that they have",
       [](HintGraph& g, bool follow) {
         const Stage last = start_with_last_nonzero(g, Algebra::associative);
         last.fuse(follow ? last.loops() : std::vector{last.reduce_axis(1), last.reduce_axis(0)});
       }},
      {"ReductionLoopsOutOfOrder", "keep them in the order of the definition, or declare Algebra::commutative",
       [](HintGraph& g, bool follow) {
         const Stage last = start_with_last_nonzero(g, follow ? Algebra::commutative : Algebra::associative);
         last.reorder({last.reduce_axis(1), last.reduce_axis(0)});
       }},
      {"RangeFromDataOutsideItsRow", "keep the loops of that axis outside it, and do not vectorize them",
       [](HintGraph& g, bool follow) {
         const Stage sums = start_with_ragged_sums(g);
         if (!follow) sums.vectorize(sums.axis(0));
       }},
      {"LoopOfAnInput", "schedule a cache_read of it",
       [](HintGraph& g, bool follow) {
         const Tensor rows = follow ? g.s.cache_read(g.a, "local", {g.b}) : g.a;
         g.s[rows].parallel(rows.axis(0));
       }},
  };
}

std::vector<HintCase> hints_on_marks() {
  const std::string only_or_fused = "vectorize only i1, or mark neither: fuse i0 and i1, and vectorize the fused loop";
  return {
      {"TwoMarksOnOneLoop", "split it before marking it, and mark each part, with a vectorized one innermost",
       [](HintGraph& g, bool follow) {
         const auto [outer, inner] = follow ? g.s[g.c].split(g.j, 4) : std::pair(g.j, g.j);
         g.s[g.c].vectorize(inner).parallel(outer);
       }},
      {"NestedVectorsOfWhichOneIsKept", only_or_fused,
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.c].vectorize(g.i);
         g.s[g.c].vectorize(g.j);
       }},
      {"NestedVectorsThatAreFused", only_or_fused,
       [](HintGraph& g, bool follow) {
         for (const Axis& loop : follow ? std::vector{g.s[g.c].fuse({g.i, g.j})} : std::vector{g.i, g.j}) {
           g.s[g.c].vectorize(loop);
         }
       }},
      {"NestedVectorsThatCannotBeFused", "vectorize only k",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.c].vectorize(g.j);
         g.s[g.c].vectorize(g.k);
       }},
      {"ThreeNestedVectors", "vectorize only k",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.c].vectorize(g.i).vectorize(g.j);
         g.s[g.c].vectorize(g.k);
       }},
      {"ThreadsInsideLanes", "reorder them",
       [](HintGraph& g, bool follow) {
         g.s[g.c].vectorize(g.i).parallel(g.j);
         if (follow) g.s[g.c].reorder({g.j, g.i});
       }},
      {"LanesThatAreNotNeighbours", "vectorize the innermost reduction loop instead",
       [](HintGraph& g, bool follow) {
         const Stage last = start_with_last_nonzero(g, Algebra::associative);
         last.vectorize(last.reduce_axis(follow ? 1 : 0));
       }},
      {"LanesOfASequentialReducer", "give the Reducer an Algebra, if it has one",
       [](HintGraph& g, bool follow) {
         const Stage last = start_with_last_nonzero(g, follow ? Algebra::associative : Algebra::sequential);
         last.vectorize(last.reduce_axis(1));
       }},
      {"ParallelReductionLoop", "use rfactor, and make the partial's first axis parallel",
       [](HintGraph& g, bool follow) {
         g.s[g.c].parallel(g.k);
         if (!follow) return;
         const Tensor partial = g.s.rfactor(g.c, g.k);
         g.s[partial].parallel(partial.axis(0));
       }},
      {"ParallelReductionLoopThatCannotBeFactored", "leave it serial; only a loop that does not reduce can be parallel",
       [](HintGraph& g, bool follow) {
         const Stage sums = start_with_ragged_sums(g);
         sums.parallel(follow ? sums.axis(0) : sums.reduce_axis(0));
       }},
      {"ParallelUpdatesThatMayMeet", "leave it serial; mark only a loop whose axis is itself one of the indices",
       [](HintGraph& g, bool follow) {
         const Tensor folded = scatter(g.a, {8, 8}, [&](Expr y, Expr x) { return Update{{y, x / 2}, 1}; });
         g.start_anew({g.a, folded});
         g.s[folded].parallel(folded.reduce_axis(follow ? 0 : 1));
       }},
      {"LanesOfUnknownNumber", "split it by a small factor, and mark the inner loop instead",
       [](HintGraph& g, bool follow) {
         const Stage sums = start_with_ragged_sums(g);
         sums.vectorize(follow ? sums.split(sums.reduce_axis(0), 4).second : sums.reduce_axis(0));
       }},
      {"TooManyCopies", "unroll fewer loops, or split one and unroll only its inner loop",
       [](HintGraph& g, bool follow) {
         const auto [a, b, c] = Chain({8, 1000});
         g.start_anew({a, c});
         g.s[c].unroll(c.axis(0)).unroll(follow ? g.s[c].split(c.axis(1), 4).second : c.axis(1));
       }},
      {"PrefetchInLanes", "name a tensor that is stored outside a loop, not a vectorized one, which moves through it",
       [](HintGraph& g, bool follow) { g.s[g.c].vectorize(g.j).prefetch(g.b, follow ? g.i : g.j, 1); }},
  };
}

std::vector<HintCase> hints_on_rfactor() {
  return {
      {"FactorOfASequentialReducer", "give the Reducer an Algebra, if it has one",
       [](HintGraph& g, bool follow) {
         const Stage last = start_with_last_nonzero(g, follow ? Algebra::associative : Algebra::sequential);
         g.s.rfactor(last.tensor(), last.reduce_axis(0));
       }},
      {"FactorOfAScatter",
       "give it one more axis, with the loop's axis as its index, and reduce over that in a new stage",
       [](HintGraph& g, bool follow) {
         const auto count = [&](Expr y, Expr x) { return Update{{follow ? y : 0, x / 2}, 1}; };
         const Tensor counts = scatter(g.a, {8, 8}, count, {.combine = std::plus<>()});
         const Axis row = reduce_axis(8, "row");
         g.start_anew({g.a, compute({8}, [&](Expr bin) { return sum(counts(row, bin), {row}); })});
         if (!follow) g.s.rfactor(counts, counts.reduce_axis(0));
         g.s[counts].parallel(counts.reduce_axis(0));
       }},
      {"FactorOfAnInnerLoop", "keep the reduction loops in order, and factor the outermost",
       [](HintGraph& g, bool follow) {
         const Stage last = start_with_last_nonzero(g, Algebra::associative);
         g.s.rfactor(last.tensor(), last.reduce_axis(follow ? 0 : 1));
       }},
      {"FactorOfALoopWhoseExtentIsData", "cut it with split_parts, and factor the outer loop",
       [](HintGraph& g, bool follow) {
         const Stage sums = start_with_ragged_sums(g);
         g.s.rfactor(sums.tensor(), follow ? sums.split_parts(sums.reduce_axis(0), 2).first : sums.reduce_axis(0));
       }},
      {"FactorWithATriangleInsideOut", "do not reorder or fuse a loop with one that its extent depends on",
       [](HintGraph& g, bool follow) {
         const Stage triangle = start_with_triangle(g);
         if (!follow) triangle.reorder({triangle.reduce_axis(2), triangle.reduce_axis(1)});
         g.s.rfactor(triangle.tensor(), triangle.reduce_axis(0));
       }},
  };
}

}  // namespace

std::vector<HintCase> hints_on_loops() {
  std::vector<HintCase> cases = hints_on_splits_and_fuses();
  for (const auto& more : {hints_on_marks(), hints_on_rfactor(), hints_on_scans()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace taut::test
