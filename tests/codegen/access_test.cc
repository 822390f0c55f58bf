// Vector loads and stores in every form of address and guard, on arrays that border on untouchable pages.
#include "tests/codegen/programs.h"
#include "tests/support/interpreter.h"

namespace taut::test {
namespace {

using detail::Block;
using detail::integer;
using detail::make;
using detail::Op;
using IndexFunction = std::function<Expr(const Expr& index)>;

// As the lowering writes index arithmetic: known not to overflow.
Expr scaled(const Expr& index, int64_t factor, int64_t start = 0) {
  return make(Op::add, {make(Op::mul, {index, integer(factor)}), integer(start)});
}

constexpr int64_t extent = 75;

struct Form {
  std::string name;
  IndexFunction offset;
  bool is_injective = true;
};

const std::vector<Form> forms{
    {"contiguous", [](const Expr& i) { return i; }},
    {"reversed", [](const Expr& i) { return scaled(i, -1, extent - 1); }},
    {"stride 3", [](const Expr& i) { return scaled(i, 3); }},
    {"stride 17", [](const Expr& i) { return scaled(i, 17); }},
    {"permuted", [](const Expr& i) { return i * 7 % extent; }},
    {"halved", [](const Expr& i) { return i / 2; }, false},
    {"uniform", [](const Expr& /*i*/) { return integer(0); }, false},
};

int64_t value_at(const IndexFunction& function, int64_t index) {
  const Expr i = detail::new_variable("i");
  Environment environment{.variables = {{i, {.integer = index}}}, .tables = {}};
  return value_of(function(i), environment).integer;
}

// Where `keeps` holds, loads from each offset and stores to it. `around` puts the body in loops.
void expect_exact_accesses(DType type, const Form& form, const IndexFunction& keeps, const std::string& cpu,
                           const std::function<Stmt(const std::function<Stmt(const Expr&, const Expr&)>&)>& around) {
  int64_t size = 0;
  for (int64_t i = 0; i < extent; ++i) size = std::max(size, value_at(form.offset, i) + 1);
  std::vector<double> numbers(size), loaded(extent), stored(size, 101);
  for (int64_t k = 0; k < size; ++k) numbers[k] = static_cast<double>(k % 100 + 1);
  for (int64_t i = 0; i < extent; ++i) {
    if (value_at(keeps, i) == 0) continue;
    const int64_t offset = value_at(form.offset, i);
    loaded[i] = numbers[offset];
    if (form.is_injective) stored[offset] = numbers[offset];
  }

  const BufferRef in = buffer(type, size), gathered = buffer(type, extent), scattered = buffer(type, size);
  const Stmt body = around([&](const Expr& i, const Expr& inside) {
    const Expr value = at(in, form.offset(i), inside && keeps(i));
    return detail::block(
        {store(at(gathered, i, inside), value),
         form.is_injective ? store(at(scattered, form.offset(i), inside && keeps(i)), value) : Stmt()});
  });
  const Kernel kernel = kernel_of({in}, {gathered, scattered}, body, {.cpu = cpu});
  for (const Fence side : {Fence::before, Fence::after}) {
    const std::vector<Array> arrays{fenced(vector_of(type, numbers), side), fenced(filled(type, {extent}, 101), side),
                                    fenced(filled(type, {size}, 101), side)};
    kernel.run(arrays);
    EXPECT_EQ(numbers_of(arrays[1]), loaded) << form.name << " on '" << cpu << "'";
    EXPECT_EQ(numbers_of(arrays[2]), stored) << form.name << " on '" << cpu << "'";
  }
}

class VectorAccess : public ::testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(, VectorAccess, ::testing::Values(DType::u8, DType::f16, DType::f32, DType::i64),
                         ::testing::PrintToStringParamName());

TEST_P(VectorAccess, TouchesOnlyLiveLanes) {
  const IndexFunction some = [](const Expr& i) { return i < 40 || i % 3 != 0; };
  for (const std::string& cpu : cpus_to_test()) {
    for (const Form& form : forms) {
      for (const int64_t lanes : {7, 16}) {
        expect_exact_accesses(GetParam(), form, some, cpu,
                              [&](const auto& body) { return vectorized(extent, lanes, body); });
      }
    }
  }
}

TEST_P(VectorAccess, TouchesOnlyLiveLanesOfAConstantMask) {
  for (const Form& form : forms) {
    expect_exact_accesses(
        GetParam(), form, [](const Expr& i) { return i != 70; }, "",
        [](const auto& body) {
          const auto tile = [&](int64_t start) {
            return vector_loop(64,
                               [&](const Expr& lane) { return body(scaled(lane, 1, start), lane < extent - start); });
          };
          return detail::block({tile(0), tile(64)});
        });
  }
}

TEST_P(VectorAccess, AGuardThatAllLanesShareSkipsThemAll) {
  const Expr tile = detail::new_variable("tile");
  for (const Form& form : forms) {
    expect_exact_accesses(
        GetParam(), form, [](const Expr& /*i*/) { return detail::boolean(true); }, "",
        [&](const auto& body) {
          const Stmt lanes = vector_loop(
              15, [&](const Expr& lane) { return body(make(Op::add, {scaled(tile, 15), lane}), tile < extent / 15); });
          return detail::For{tile, integer(0), integer(extent), detail::LoopKind::serial, lanes};
        });
  }
}

TEST(Masks, ALaneComparesRightlyWithAnyLimit) {
  const BufferRef limit = buffer(DType::i64, 1), out = buffer(DType::boolean, 16);
  const Kernel kernel =
      kernel_of({limit}, {out}, vector_loop(4, [&](const Expr& lane) {
                  const Expr x = scaled(lane, 1, -2), y = at(limit, 0);
                  const auto row = [&](int64_t k) { return at(out, scaled(lane, 1, 4 * k)); };
                  return detail::Store{{row(0), row(1), row(2), row(3)}, {x < y, y <= x, x == y, x != y}};
                }));
  for (const int64_t y :
       std::initializer_list<int64_t>{INT64_MIN, -(int64_t{1} << 32), -2, 0, 1, int64_t{1} << 32, INT64_MAX}) {
    const Array in({1}, DType::i64), results({16}, DType::boolean);
    in.values<int64_t>()[0] = y;
    kernel(in, results);
    const std::span<bool> rows = results.values<bool>();
    for (int64_t lane = 0, x = -2; lane < 4; ++lane, ++x) {
      EXPECT_THAT((std::array{rows[lane], rows[lane + 4], rows[lane + 8], rows[lane + 12]}),
                  ElementsAre(x < y, y <= x, x == y, x != y))
          << x << " and " << y;
    }
  }
}

TEST(Masks, AnAccumulatorWithAMaskedTailStaysInRegisters) {
  const BufferRef count = buffer(DType::i64, 1), in = buffer(DType::f32, 16), out = buffer(DType::f32, 16);
  const BufferRef sums = buffer(DType::f32, 13, "sums");
  const auto each_lane = [&](const BufferRef& target, const std::function<Expr(const Expr&, const Expr&)>& value) {
    return vector_loop(16, [&](const Expr& j) {
      const Expr live = j < at(count, 0);
      return store(at(target, j, live), value(j, live));
    });
  };
  const Stmt clear = each_lane(sums, [](const Expr& /*j*/, const Expr& /*live*/) { return detail::zero(DType::f32); });
  const Stmt add = each_lane(sums, [&](const Expr& j, const Expr& live) { return at(sums, j, live) + at(in, j); });
  const Stmt finish = each_lane(out, [&](const Expr& j, const Expr& live) { return at(sums, j, live); });
  const Kernel kernel =
      kernel_of({count, in}, {out}, serial_loop(2, [&](const Expr& /*tile*/) {
                  return Block{{clear, serial_loop(100, [&](const Expr& /*k*/) { return add; }), finish}, {sums}};
                }));
  const Array results({16}, DType::f32);
  kernel(vector_of(DType::i64, {3}), counting(DType::f32, {16}, 1), results);
  EXPECT_THAT(numbers_of(results), ElementsAre(100, 200, 300, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(kernel.llvm_ir(), ::testing::ContainsRegex("phi <[0-9]+ x float>"));
}

TEST(Masks, CodeForMaskedBytesDoesNotGrowWithTheLanes) {
  const BufferRef in = buffer(DType::u8, 1001), out = buffer(DType::u8, 1001);
  const auto lines_for = [&](int64_t lanes) {
    const auto copy = [&](const Expr& i, const Expr& guard) { return store(at(out, i, guard), at(in, i, guard)); };
    return occurrences(kernel_of({in}, {out}, vectorized(1001, lanes, copy)).assembly(), "\n\t");
  };
  EXPECT_LT(lines_for(64), 3 * lines_for(8));
}

}  // namespace
}  // namespace taut::test
