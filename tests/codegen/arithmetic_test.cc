// Every operation on every type, at the values where it is likeliest to go wrong, against the reference evaluator.
#include <cmath>
#include <numeric>

#include "tests/codegen/programs.h"
#include "tests/support/interpreter.h"

namespace taut::test {
namespace {

using detail::make;
using detail::Op;
using enum DType;

constexpr std::array all_types{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64};

// Among them, numbers just beside a tie of f16 or bf16, which go wrong if they are rounded twice.
std::vector<Scalar> edge_values(DType type) {
  std::vector<Scalar> values;
  if (is_float(type)) {
    for (const double magnitude : {0.0,
                                   0.5,
                                   1.0,
                                   1.5,
                                   2.5,
                                   7.0,
                                   0.1,
                                   127.5,
                                   128.0,
                                   255.9,
                                   256.0,
                                   65504.0,
                                   65520.0,
                                   0x1p31,
                                   0x1p32,
                                   0x1p63,
                                   0x1p64,
                                   0x1p-24,
                                   0x1p-133,
                                   0x1p-149,
                                   3.4e38,
                                   1e300,
                                   1 + 0x1p-11 + 0x1p-40,
                                   1 + 0x1p-8 + 0x1p-40,
                                   1 + 0x3p-8 - 0x1p-40,
                                   HUGE_VAL,
                                   std::nan("")}) {
      for (const double sign : {1, -1}) values.push_back(convert({.real = sign * magnitude}, f64, type));
    }
    return values;
  }
  const auto bit = [](int position) { return uint64_t{1} << position; };
  for (const uint64_t magnitude : std::initializer_list<uint64_t>{
           0, 1, 2, 3, 7, 100, 127, 128, 2049, 32767, 32768, bit(31) - 1, bit(31), bit(30) + bit(22) + 1,
           bit(62) + bit(54) + 1, bit(62) + bit(55) + bit(54) - 1, bit(62) + bit(38) + 1, bit(63) - 1, bit(63)}) {
    for (const uint64_t bits : {magnitude, -magnitude}) {
      values.push_back(convert({.integer = static_cast<int64_t>(bits)}, i64, type));
    }
  }
  return values;
}

// Each result is one operation, on x, on y or on constants. Tries them on every pair of edge values.
void expect_reference_values(DType type, const std::function<std::vector<Expr>(const Expr&, const Expr&)>& results_of,
                             double tolerance = 0) {
  const std::vector<Scalar> edges = edge_values(type);
  const int64_t count = std::ssize(edges) * std::ssize(edges);
  std::vector<Array> expected{Array({count}, type), Array({count}, type)};
  const Expr x = detail::new_variable("x", type), y = detail::new_variable("y", type);
  const std::vector<Expr> results = results_of(x, y);
  for (const Expr& result : results) expected.emplace_back(Shape{count}, result.dtype());
  for (int64_t i = 0; i < count; ++i) {
    Environment environment{.variables = {{x, edges[i / edges.size()]}, {y, edges[i % edges.size()]}}, .tables = {}};
    set_element(expected[0], i, environment.variables[x]);
    set_element(expected[1], i, environment.variables[y]);
    for (size_t k = 0; k < results.size(); ++k) set_element(expected[k + 2], i, value_of(results[k], environment));
  }

  const std::vector<BufferRef> inputs{buffer(type, count), buffer(type, count)};
  std::vector<BufferRef> outputs;
  for (const Expr& result : results) outputs.push_back(buffer(result.dtype(), count));
  const auto compute_all = [&](const Expr& i, const Expr& guard) {
    detail::Store store{.targets = {}, .values = results_of(at(inputs[0], i, guard), at(inputs[1], i, guard))};
    for (const BufferRef& output : outputs) store.targets.push_back(at(output, i, guard));
    return store;
  };
  for (const std::string& cpu : cpus_to_test()) {
    for (const int64_t lanes : {1, 4, 11}) {
      std::vector<Array> arrays{expected[0], expected[1]};
      for (const Expr& result : results) arrays.emplace_back(Shape{count}, result.dtype());
      kernel_of(inputs, outputs, vectorized(count, lanes, compute_all), {.cpu = cpu}).run(arrays);
      for (size_t k = 0; k < results.size(); ++k) {
        const auto difference = first_difference(arrays[k + 2], expected[k + 2], tolerance);
        EXPECT_FALSE(difference) << results[k] << " in " << lanes << " lanes on '" << cpu << "': " << *difference;
      }
    }
  }
}

class Arithmetic : public ::testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(, Arithmetic, ::testing::ValuesIn(all_types), ::testing::PrintToStringParamName());

TEST_P(Arithmetic, ExactOperationsMatchTheReference) {
  const DType type = GetParam();
  expect_reference_values(type, [&](const Expr& x, const Expr& y) {
    std::vector<Expr> results{x == y, x != y};
    const auto append = [&](std::initializer_list<Expr> more) { results.insert(results.end(), more); };
    if (type == boolean) {
      append({x && y, x || y, !x, select(x, y, !y)});
      return results;
    }
    append({x < y, x <= y, x + y, x - y, x * y, x / y, x % y, -x, abs(x), min(x, y), max(x, y), max(x, 1),
            select(x < y, y, x), x / 7, x % 7, x / 8, x % 8});
    if (!is_unsigned(type)) append({x / -3, x % -3, x / -1});
    if (is_float(type)) append({sqrt(x), floor(x), ceil(x), round(x), x * y + x - x});
    return results;
  });
}

TEST_P(Arithmetic, CastsToEveryTypeMatchTheReference) {
  expect_reference_values(GetParam(), [](const Expr& x, const Expr& /*y*/) {
    std::vector<Expr> results;
    for (const DType type : all_types) results.push_back(cast(type, x));
    return results;
  });
}

TEST(Numbers, MeansOnTheSidesOfASelectAreExact) {
  for (const DType narrow : {u8, i8, u16, i16}) {
    for (const DType wide : {i32, u32}) {
      const Tensor a = placeholder({201}, narrow);
      const Tensor b = compute({200}, [&](Expr i) {
        const Expr sum = cast(wide, a(i)) + cast(wide, a(i + 1));
        return select(i % 2 == 0, sum / 2, (sum + 1) / 2);
      });
      const Schedule s({b});
      s[b].vectorize(s[b].split(b.axis(0), 16).second);
      std::vector<double> extremes;
      const double half = std::ldexp(1, (8 * byte_size(narrow)) - 1), low = narrow == u8 || narrow == u16 ? 0 : -half;
      for (int k = 0; k < 201; ++k) extremes.push_back(k % 7 < 3 ? low + (k % 5) : low + (2 * half) - 1 - (k % 3));
      expect_right(s, {a, b}, {.inputs = {{a, array_of(narrow, {201}, extremes)}}});
    }
  }
}

TEST(Numbers, FunctionsOfEveryFloatTypeAreClose) {
  for (const auto& [type, tolerance] : {std::pair{f16, 1e-3}, {bf16, 8e-3}, {f32, 3e-7}, {f64, 1e-15}}) {
    expect_reference_values(
        type,
        [](const Expr& x, const Expr& y) {
          return std::vector{exp(x), log(x), tanh(x), erf(x), sigmoid(x), sin(x), cos(x), pow(x, y)};
        },
        tolerance);
  }
}

TEST(Numbers, CopiesAndSelectsKeepEveryBitOfAHalf) {
  constexpr int64_t count = 1 << 16;
  for (const DType type : {f16, bf16}) {
    const BufferRef in = buffer(type, count), out = buffer(type, count);
    const Array patterns({count}, type), copy({count}, type);
    std::iota(patterns.values<uint16_t>().begin(), patterns.values<uint16_t>().end(), 0);
    kernel_of({in}, {out}, vectorized(count, 24, [&](const Expr& i, const Expr& guard) {
                return store(at(out, i, guard), select(i * i == 2, detail::zero(type), at(in, i, guard)));
              }))(patterns, copy);
    EXPECT_TRUE(std::ranges::equal(patterns.values<uint16_t>(), copy.values<uint16_t>())) << type;
  }
}

TEST(Numbers, AnyByteButZeroIsTrue) {
  const BufferRef in = buffer(boolean, 4), out = buffer(u8, 4);
  const Array flags({4}, boolean), numbers({4}, u8);
  std::ranges::copy(std::array{0, 1, 2, 128}, flags.values<uint8_t>().begin());
  for (const int64_t lanes : {1, 4}) {
    kernel_of({in}, {out}, vectorized(4, lanes, [&](const Expr& i, const Expr& /*guard*/) {
                return store(at(out, i), cast(u8, at(in, i)));
              }))(flags, numbers);
    EXPECT_THAT(numbers_of(numbers), ElementsAre(0, 1, 1, 1));
  }
}

TEST(Numbers, OnlyAnFmaFusesAndNeverInAStrictBuild) {
  const BufferRef in = buffer(f32, 2), out = buffer(f32, 2);
  const Expr x = at(in, 0), z = at(in, 1);
  const Stmt body = detail::Store{{at(out, 0), at(out, 1)}, {make(Op::fma, {x, x, z}), (x * x) + z}};
  const Array operands = vector_of(f32, {1 + 0x1p-12, -1 - 0x1p-11}), results({2}, f32);

  kernel_of({in}, {out}, body, {.strict_floats = true})(operands, results);
  EXPECT_THAT(numbers_of(results), ElementsAre(0, 0));

#ifdef __x86_64__
  const bool can_fuse = __builtin_cpu_supports("fma");
#else
  const bool can_fuse = true;
#endif
  kernel_of({in}, {out}, body)(operands, results);
  EXPECT_THAT(numbers_of(results), ElementsAre(can_fuse ? 0x1p-24 : 0, 0));
}

}  // namespace
}  // namespace taut::test
