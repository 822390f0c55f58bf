// Sums of narrow integer products are exact, and use each target's dot product instructions.
#include <regex>

#include "bench/kernels/four_bit_gemv.h"
#include "bench/kernels/integer_gemm.h"
#include "codegen/cpu/jit.h"
#include "tests/codegen/programs.h"
#include "tests/support/dot_cases.h"

namespace taut::test {
namespace {

using enum DType;

std::string code_for(const std::string& cpu, const Schedule& s, const std::vector<Tensor>& arguments) {
  return detail::assembly_of(*lower(s, arguments, {.cpu = cpu}).shared());
}

TEST(DotProducts, AreExactAtTheEndsOfTheRangesAndInTails) {
  for (const Spelling& spelling : product_spellings()) {
    for (const DotCase::Lanes lanes : all_dot_lanes) {
      SCOPED_TRACE(spelling.name + ", schedule " + std::to_string(static_cast<int>(lanes)));
      const DotCase dot(spelling, lanes, 14, 71);
      expect_right(dot.schedule, dot.arguments(), dot.extremes());
    }
  }
}

TEST(DotProducts, FollowFromTheRangesOfTheFactorsAndFromTheTarget) {
  for (const Spelling& spelling : product_spellings()) {
    for (const DotCase::Lanes lanes : all_dot_lanes) {
      SCOPED_TRACE(spelling.name + ", schedule " + std::to_string(static_cast<int>(lanes)));
      const DotCase dot(spelling, lanes, 12, 256);
      const auto has = [&](const char* cpu, const char* instruction) {
        return std::regex_search(code_for(cpu, dot.schedule, dot.arguments()), std::regex(instruction));
      };
      const bool is_of_bytes = spelling.is_narrow && byte_size(spelling.a) == 1 && spelling.name != "zero points";
      EXPECT_EQ(has("neoverse-n1", "\t[su]dot\t"), is_of_bytes);
      if (!spelling.is_narrow) continue;
      EXPECT_TRUE(has("x86-64", "pmaddwd"));
      EXPECT_TRUE(has("alderlake", is_of_bytes && spelling.a != spelling.b ? "vpdpbusd" : "vpdpwssd|vpmaddwd"));
    }
  }
}

// Each run draws other cases, so --gtest_repeat tries more of them.
TEST(DotProducts, AreExactUnderRandomSchedules) {
  static std::mt19937 random(1);
  const auto among = [](const auto& choices) { return choices[random() % choices.size()]; };
  for (int round = 0; round < 10; ++round) {
    const Spelling spelling = among(product_spellings());
    const DotCase::Lanes layout = among(all_dot_lanes);
    const int64_t columns = among(std::array{2, 8, 16, 19}), depth = among(std::array{3, 4, 10, 32, 77});
    const DotCase dot(spelling, layout, columns, depth);
    Schedule s({dot.c});
    const Stage c = s[dot.c];
    const int64_t lanes = among(std::array{2, 3, 4, 8, 16, 20, 64, 72}), unrolled = among(std::array{1, 2, 3, 4, 6});
    if (layout == DotCase::Lanes::along_the_sum) {
      const auto [vectors, lane] = c.split(c.reduce_axis(0), lanes);
      const auto [step, copy] = c.split(vectors, unrolled);
      c.reorder({c.axis(1), step, c.axis(0), copy, lane}).unroll(copy).vectorize(lane);
    } else {
      if (layout == DotCase::Lanes::across_packed_rows) s.pack(dot.b, dot.b.axis(0), among(std::array{2, 4}), {dot.c});
      const auto [tile, lane] = c.split(c.axis(1), lanes);
      const auto [step, copy] = c.split(c.reduce_axis(0), unrolled);
      c.reorder({tile, step, c.axis(0), copy, lane}).unroll(copy).vectorize(lane);
      if (random() % 2 == 0) c.reorder({copy, c.axis(0)});
    }
    if (random() % 2 == 0) c.unroll(c.axis(0));
    SCOPED_TRACE(spelling.name + "\n" + printed(s));
    expect_right(s, dot.arguments(), dot.extremes());
  }
}

TEST(DotProducts, AreFoundInAnyExpression) {
  const Tensor x = placeholder({44}, u8, "x"), taps = placeholder({7}, i8, "taps");
  const Tensor y = compute({37}, [&](Expr i) {
    Expr total = cast(i32, i);
    for (int k = 0; k < 7; ++k) total = total + (cast(i32, taps(k)) * cast(i32, x(i + k)));
    return max(total / 3, -1000);
  });
  const Schedule s({y});
  s[y].vectorize(s[y].split(y.axis(0), 16).second);
  expect_right(s, {x, taps, y}, {.inputs = {{taps, vector_of(i8, {-128, 127, 5, -128, -128, 127, -77})}}});
  EXPECT_THAT(code_for("cascadelake", s, {x, taps, y}), HasSubstr("vpdpbusd"));
}

TEST(DotProducts, TakeRangesThatAreEmptyOrComeFromSizes) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n}, u8, "a"), b = placeholder({n, 8}, i8, "b");
  const Axis k = reduce_axis(n - 2, "k");
  const Tensor c = compute({8}, [&](Expr j) { return sum(cast(i32, a(k + 2)) * cast(i32, b(k, j)), {k}); });
  const Schedule s({c});
  s[c].reorder({k, c.axis(0)}).vectorize(c.axis(0));
  for (const int64_t size : {2, 5, 6, 13}) EXPECT_TRUE(matches_reference(s, {a, b, c}, {.sizes = {{n, size}}}));
}

TEST(DotProducts, TheProductsTileTakesOneInstructionForEachRegister) {
  const kernels::IntegerGemm gemm(96, 128, 256);
  for (const auto& [cpu, instruction, registers] :
       {std::tuple("cascadelake", "vpdpbusd", 24), {"haswell", "vpmaddwd", 12}}) {
    const std::string code = code_for(cpu, gemm.schedule(find_target(cpu)), gemm.arguments());
    EXPECT_EQ(occurrences(code, instruction), registers) << code;
    EXPECT_EQ(occurrences(code, "vpbroadcastd"), 6);
  }
}

TEST(DotProducts, TakeBytesWithoutVnniOnlyIfConstantWeightsAreSmall) {
  for (const auto& [weight, is_small] : {std::pair<int8_t, bool>{64, true}, {-64, true}, {65, false}, {-65, false}}) {
    const Array weights({64, 32}, DType::i8);
    weights.values<int8_t>()[7] = weight;
    const Tensor x = placeholder({12, 64}, DType::u8), y = op::widening_matmul(x, constant(weights));
    Schedule s({y});
    auto_schedule(s, {.cpu = "haswell"});
    EXPECT_EQ(occurrences(code_for("haswell", s, {x, y}), "vpmaddubsw") > 0, is_small) << int{weight};
  }
}

TEST(DotProducts, NibblesAreWidenedInRegisters) {
  const kernels::FourBitGemv gemv(2, 4);
  const auto code = [&](const char* cpu) { return code_for(cpu, gemv.schedule(find_target(cpu)), gemv.arguments()); };
  EXPECT_EQ(occurrences(code("cascadelake"), "vpdpbusd"), 32);
  EXPECT_EQ(occurrences(code("haswell"), "vpmaddubsw"), 32);
}

TEST(DotProducts, OfBf16AreUsedOnlyWhereTheDefinitionAllows) {
  using E = const Expr&;
  const Spelling relaxed{"relaxed", bf16, bf16, [](E a, E b) { return relaxed_mul(a, b); }};
  const Spelling plain{"plain", bf16, bf16, [](E a, E b) { return cast(f32, a) * cast(f32, b); }};
  for (const DotCase::Lanes lanes : all_dot_lanes) {
    const DotCase allowed(relaxed, lanes, 12, 64), other(plain, lanes, 12, 64);
    for (const auto& [cpu, instruction] : {std::pair("znver4", "vdpbf16ps"), {"neoverse-v2", "bfdot"}}) {
      EXPECT_THAT(code_for(cpu, allowed.schedule, allowed.arguments()), HasSubstr(instruction));
      EXPECT_THAT(code_for(cpu, other.schedule, other.arguments()), Not(HasSubstr(instruction)));
      const Program strict = lower(allowed.schedule, allowed.arguments(), {.strict_floats = true, .cpu = cpu});
      EXPECT_THAT(detail::assembly_of(*strict.shared()), Not(HasSubstr(instruction)));
    }
  }
  const Tensor x = placeholder({1}, f32, "x");
  EXPECT_REFUSED(relaxed_mul(x(0), x(0)), "relaxed_mul takes bf16 or f16, but got f32", "cast(DType::bf16, e)");
  EXPECT_EQ(relaxed_mul(cast(bf16, x(0)), 2).dtype(), f32);
}

TEST(DotProducts, HalvesAreWidenedInRegisters) {
  for (const auto& [type, widening] : {std::pair(f16, "vcvtph2ps\t[^%]*\\("), {bf16, "vpmovzxwd\t[^%]*\\("}}) {
    const Tensor w = placeholder({256}, type, "w"), x = placeholder({256}, f32, "x");
    const Axis k = reduce_axis(256, "k");
    const Tensor y = compute({1}, [&](Expr) { return sum(cast(f32, w(k)) * x(k), {k}); });
    const Schedule s({y});
    s[y].vectorize(s[y].split(k, 32).second);
    EXPECT_TRUE(std::regex_search(code_for("haswell", s, {w, x, y}), std::regex(widening)));
  }
}

}  // namespace
}  // namespace taut::test
