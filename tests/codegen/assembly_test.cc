// What makes kernels fast shows in their x86 assembly.
#include <regex>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "codegen/cpu/jit.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

#ifdef __x86_64__

using namespace kernels;
using enum DType;

// Assembly can be made for a CPU on which it could not run.
std::string assembly_for(const std::string& cpu, const Schedule& s, const std::vector<Tensor>& arguments) {
  return detail::assembly_of(*lower(s, arguments, {.cpu = cpu}).shared());
}

template <class Definition>
std::string assembly_for(const std::string& cpu, const Definition& kernel) {
  return assembly_for(cpu, kernel.schedule(find_target(cpu)), kernel.arguments());
}

// The loops of one basic block that have this instruction.
std::vector<std::string> loops_with(const std::string& instruction, const std::string& assembly) {
  std::vector<std::string> loops;
  for (size_t at = 0; (at = assembly.find("\n.LBB", at + 1)) != std::string::npos;) {
    const std::string label = assembly.substr(at + 1, assembly.find(':', at) - at - 1);
    const std::string rest = assembly.substr(at, assembly.find("\n.L", at + 1) - at + 1);
    const size_t jump = rest.find("\t" + label + "\n");
    if (jump != std::string::npos && rest.find(instruction) < jump) loops.push_back(rest.substr(0, jump));
  }
  return loops;
}

TEST(Assembly, SgemmLoopsAreFmasWithoutSpills) {
  const Sgemm odd(1000, 999, 1001), symbolic(size_var(), size_var(), size_var());
  for (const auto& [cpu, sgemm, accumulators] :
       {std::tuple("x86-64-v4", odd, 24), {"x86-64-v4", symbolic, 24}, {"x86-64-v3", odd, 12}}) {
    const std::vector<std::string> loops = loops_with("vfmadd", assembly_for(cpu, sgemm));
    ASSERT_GE(loops.size(), 2) << "the edge tiles have loops too";
    int most = 0;
    for (const std::string& loop : loops) {
      most = std::max(most, occurrences(loop, "vfmadd"));
      EXPECT_FALSE(std::regex_search(loop, std::regex(R"(mm\d+, -?\d*\(%r[sb]p\))"))) << loop;
    }
    EXPECT_EQ(most, accumulators);
  }
}

TEST(Assembly, SoftmaxCallsNoLibm) {
  for (const char* cpu : {"x86-64-v4", "x86-64"}) {
    const std::string assembly = assembly_for(cpu, Softmax());
    EXPECT_EQ(occurrences(assembly, "@PLT"), occurrences(assembly, "\ttaut_parallel_for@PLT")) << assembly;
    EXPECT_THAT(loops_with("maxps", assembly), Not(::testing::IsEmpty()));
  }
}

TEST(Assembly, ASquareOfSixteenTakes64ShufflesAndIsStreamed) {
  const Tensor a = placeholder({16, 16}, f32);
  const Tensor b = op::transpose(a, {1, 0});
  const Schedule s({b});
  s[b].unroll(b.axis(0)).vectorize(b.axis(1)).stream_stores();
  const std::string assembly = assembly_for("x86-64-v4", s, {a, b});
  int shuffles = 0;
  for (const char* kind : {"unpck", "shuf", "perm", "insert", "extract", "blend"}) {
    shuffles += occurrences(assembly, kind);
  }
  EXPECT_LE(shuffles, 64) << assembly;
  EXPECT_EQ(occurrences(assembly, "movnt"), 16);
  EXPECT_THAT(assembly, HasSubstr("sfence"));
  EXPECT_THAT(assembly, Not(HasSubstr("gather")));
}

TEST(Assembly, AnEmbeddingBagPrefetchesEachLineOfARowAndGathersNothing) {
  const std::string assembly = assembly_for("x86-64-v4", EmbeddingBag());
  EXPECT_EQ(occurrences(assembly, "prefetch"), 4);
  EXPECT_THAT(assembly, Not(HasSubstr("gather")));
}

TEST(Assembly, OnlyIndicesFromDataAreGathered) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n, n}, f32);
  const Tensor picks = placeholder({n}, i32);
  const auto gathers = [&](const std::function<Expr(Expr)>& element) {
    const Tensor b = compute({n}, element);
    const Schedule s({b});
    s[b].vectorize(s[b].split(b.axis(0), 16).second);
    return occurrences(assembly_for("x86-64-v4", s, {a, picks, b}), "gather") > 0;
  };
  EXPECT_TRUE(gathers([&](Expr i) { return a(0, picks(i)); }));
  EXPECT_FALSE(gathers([&](Expr i) { return a(i, 0); }));
  EXPECT_FALSE(gathers([&](Expr i) { return select(2 * i < n, a(0, 2 * i), 0); }));
}

TEST(Assembly, NeighbouringEntriesOfATableTakeOneLoadForEachLane) {
  const Tensor palette = placeholder({256, 4}, f32), picks = placeholder({64}, u8);
  const Tensor b = compute({64}, [&](Expr i) {
    return (palette(picks(i), 0) * palette(picks(i), 1)) - (palette(picks(i), 2) * palette(picks(i), 3));
  });
  const Schedule s({b});
  s[b].vectorize(s[b].split(b.axis(0), 8).second);
  for (const char* cpu : {"znver3", "x86-64-v4"}) {
    const std::string assembly = assembly_for(cpu, s, {palette, picks, b});
    EXPECT_EQ(occurrences(assembly, "vinsertf128"), 4) << assembly;
    EXPECT_THAT(assembly, Not(::testing::AnyOf(HasSubstr("gather"), HasSubstr("insertps"))));
  }
}

TEST(Assembly, MeansOnTheSidesOfASelectAreNotWidened) {
  const Tensor a = placeholder({131}, u8);
  const Tensor b = compute({128}, [&](Expr i) {
    const auto mean = [&](int offset) { return cast(u8, (widening_add(a(i), a(i + offset)) + 1) / 2); };
    return select(a(i + 1) < 100, mean(2), mean(3));
  });
  const Schedule s({b});
  s[b].vectorize(s[b].split(b.axis(0), 32).second);
  EXPECT_EQ(occurrences(assembly_for("x86-64-v3", s, {a, b}), "vpavgb"), 2);
}

TEST(Assembly, FloatsBecomePixelsWithoutBlends) {
  const Tensor a = placeholder({64}, f32), b = op::cast(a, u8);
  const Schedule s({b});
  s[b].vectorize(s[b].split(b.axis(0), 32).second);
  EXPECT_THAT(loops_with("vpackus", assembly_for("x86-64-v3", s, {a, b})), ElementsAre(Not(HasSubstr("blend"))));
}

TEST(Assembly, AccumulatorsOfAnyNumberOfLanesStayWhole) {
  const Sgemm sgemm(4, 48, 100);
  const Schedule s({sgemm.c});
  s[sgemm.c].reorder({sgemm.c.reduce_axis(0), sgemm.c.axis(1)}).vectorize(sgemm.c.axis(1));
  EXPECT_THAT(loops_with("vfmadd", assembly_for("x86-64-v4", s, sgemm.arguments())),
              ElementsAre(Not(HasSubstr("insert"))));
}

TEST(Assembly, ArgmaxComparesNoPositionsInItsLoop) {
  const std::vector<std::string> loops = loops_with("vcmp", assembly_for("x86-64-v4", ArgmaxGather()));
  ASSERT_EQ(loops.size(), 1);
  EXPECT_THAT(loops[0], Not(HasSubstr("vpcmp")));
}

#endif

}  // namespace
}  // namespace taut::test
