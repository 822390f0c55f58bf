// Vector loads whose indices or guards come from data.
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using enum DType;

Schedule in_vectors(const Tensor& t, int64_t lanes) {
  Schedule s({t});
  s[t].vectorize(s[t].split(t.axis(0), lanes).second);
  return s;
}

TEST(Lookups, ReadNeighbouringEntriesOfAnyTypeTogether) {
  struct Case {
    DType type;
    int64_t entries, lanes;
  };
  const Tensor picks = placeholder({70}, i8, "picks");
  for (const auto [type, entries, lanes] :
       {Case{f32, 2, 8}, {f32, 4, 16}, {i32, 7, 2}, {f64, 3, 4}, {u8, 2, 32}, {u8, 17, 16}, {f16, 4, 4}, {i16, 2, 6}}) {
    SCOPED_TRACE(::testing::Message() << type << " " << entries << " x " << lanes);
    const Tensor table = placeholder({9 + entries}, type, "table");
    const std::vector<Tensor> found = compute_tuple({70}, [&](Expr i) {
      Tuple neighbours;
      for (int k = 0; k < entries; ++k) neighbours.push_back(table(clamp(picks(i), -4, 5) + 4 + k));
      return neighbours;
    });
    const Schedule s(found);
    s[found[0]].vectorize(s[found[0]].split(found[0].axis(0), lanes).second);
    std::vector<Tensor> arguments{table, picks};
    arguments.insert(arguments.end(), found.begin(), found.end());
    expect_right(s, arguments);
  }
}

TEST(Lookups, ComputeSmallIndicesIn32Bits) {
  const Tensor table = placeholder({5, 3}, f32, "table"), picks = placeholder({16}, i32, "picks");
  const Tensor b = compute({16}, [&](Expr i) { return table(clamp(picks(i), 0, 4), i % 3) + cast(f32, i - 3); });
  const Schedule s = in_vectors(b, 8);
  const Kernel kernel = build(s, {table, picks, b});
  EXPECT_THAT(kernel.llvm_ir(), HasSubstr("smax.v8i32"));
  EXPECT_THAT(kernel.llvm_ir(), Not(HasSubstr("<8 x i64> %")));
  expect_right(s, {table, picks, b});
}

TEST(Lookups, KeepAllTheBitsOfALargeOperand) {
  const Tensor table = placeholder({8}, f32, "table"), picks = placeholder({4}, i64, "picks");
  const Tensor b = compute({4}, [&](Expr i) {
    return table(clamp(picks(i), 0, 7)) + table(picks(i) % 7) + cast(f32, min(picks(i), 0) / (int64_t{1} << 40));
  });
  expect_right(in_vectors(b, 4), {table, picks, b},
               {.inputs = {{picks, array_of(i64, {4}, {0x1p32 + 1, -0x1p32 + 2, -0x1p45, 0x1p31})}}});
}

TEST(Lookups, NeedNoMaskWhereTheyCannotLeaveTheirBuffer) {
  const Tensor a = placeholder({34}, i16, "A"), b = plus_one(a, "B");
  const Tensor c = compute({32}, [&](Expr i) { return select(a(i) < 0, a(i + 2), b(i + 1)); }, "C");
  const Schedule s = in_vectors(c, 16);
  EXPECT_THAT(printed(lower(s, {a, c})), Not(HasSubstr(" if ")));
  expect_right(s, {a, c});
}

TEST(Lookups, KeepAMaskThatHoldsThemInside) {
  const Tensor table = placeholder({4}, i16, "table"), picks = placeholder({16}, u8, "picks");
  const Tensor b = compute({16}, [&](Expr i) { return select(picks(i) < 4, table(picks(i)), 0); }, "B");
  const Schedule s = in_vectors(b, 16);
  EXPECT_THAT(printed(lower(s, {table, picks, b})), HasSubstr(" if "));
  expect_right(s, {table, picks, b});
}

}  // namespace
}  // namespace taut::test
