// Exported kernels on other CPUs, under qemu.
#include <taut/runtime.h>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/four_bit_gemv.h"
#include "bench/kernels/integer_gemm.h"
#include "bench/kernels/reshape.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "bench/kernels/transpose.h"
#include "runtime/dlpack.h"
#include "tests/export/with_kernel.h"
#include "tests/support/dot_cases.h"

namespace taut::test {
namespace {

namespace fs = std::filesystem;
using enum DType;

class Emulated : public WithKernel {
 protected:
  // Exports a library for `cpu`, and runs it on the arrays under a command that ends in a runner.
  int run(const std::string& command, const std::string& cpu, const Schedule& schedule,
          const std::vector<Tensor>& arguments, const std::vector<Array>& arrays) {
    constexpr size_t head_bytes = 512;
    export_kernel(schedule, arguments, path("libk.so"), {.build = {.cpu = cpu}});
    std::string files;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const DLDataType type = detail::dlpack_type(arrays[i].dtype());
      std::vector<int64_t> head = arrays[i].shape();
      head.insert(head.begin(), {type.code, type.bits, std::ssize(head)});
      head.resize(head_bytes / sizeof head[0]);
      write(std::to_string(i),
            std::string(reinterpret_cast<char*>(head.data()), head_bytes) +
                std::string(static_cast<char*>(arrays[i].data()), arrays[i].size() * byte_size(arrays[i].dtype())));
      files += fmt::format(" {}", i);
    }
    const int status = shell(command + " ./libk.so k_run" + files);
    for (size_t i = 0; i < arrays.size(); ++i) {
      contents_of(path(std::to_string(i))).copy(static_cast<char*>(arrays[i].data()), std::string::npos, head_bytes);
    }
    return status;
  }

  // The runner rounds toward zero and flushes to zero. Each quotient is inexact, and every other one is subnormal.
  void expect_default_floats(const std::string& command, const std::string& cpu) {
    const Tensor x = placeholder({2'000}, f32, "x"), y = compute({2'000}, [&](Expr i) { return x(i) / 3; });
    const Array in({2'000}, f32);
    std::vector<double> expected;
    for (int i = 0; float& value : in.values<float>()) {
      value = static_cast<float>((3 * i) + 1) * (i % 2 == 0 ? 1 : 0x1p-145F);
      expected.push_back(value / 3);
      ++i;
    }
    for (const bool is_parallel : {false, true}) {
      const Schedule s({y});
      if (is_parallel) s[y].parallel(y.axis(0));
      const Array out({2'000}, f32);
      EXPECT_EQ(run("ODD_FLOATS=1 " + command, cpu, s, {x, y}, {in, out}), TAUT_OK) << printed_;
      EXPECT_EQ(numbers_of(out), expected);
    }
  }
};

// An ordinary program cannot load a runtime that was built with a sanitizer.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(Emulated, AnX86WithoutTheInstructionsGivesAnErrorAndNoSignal) {
  const auto on = [](const char* cpu) {
    return fmt::format("qemu-x86_64 -cpu {} '{}/native_runner'", cpu, TAUT_TESTS_FOLDER);
  };
  s_[b_].vectorize(s_[b_].split(s_[b_].fuse({b_.axis(0), b_.axis(1)}), 16).second);
  const std::vector<Array> arrays{Array({20, 3}, f32), Array({20, 3}, f32)};
  EXPECT_EQ(run(on("Nehalem"), "haswell", s_, {a_, b_}, arrays), TAUT_UNSUPPORTED);
  EXPECT_THAT(printed_, HasSubstr("this CPU lacks avx, avx2, fma"));
  EXPECT_EQ(run(on("Haswell"), "sapphirerapids", s_, {a_, b_}, arrays), TAUT_UNSUPPORTED);
  EXPECT_THAT(printed_, HasSubstr("avx512f"));
  EXPECT_EQ(shell("objdump -d libk.so | grep -q zmm"), 0);
  EXPECT_THAT(numbers_of(arrays[1]), Each(0));
  EXPECT_EQ(run(on("Haswell"), "haswell", s_, {a_, b_}, arrays), TAUT_OK) << printed_;
  EXPECT_EQ(run(on("core2duo"), "x86_64-linux-gnu", s_, {a_, b_}, arrays), TAUT_OK) << printed_;
  EXPECT_THAT(numbers_of(arrays[1]), Each(1));
}

TEST_F(Emulated, AnX86OfAnyVendorRunsWhatItHasTheInstructionsFor) {
  for (const char* vendor : {"HygonGenuine", "CentaurHauls", "  Shanghai  "}) {
    const auto on = [&](const char* cpu) {
      return fmt::format("qemu-x86_64 -cpu '{},vendor={}' '{}/native_runner'", cpu, vendor, TAUT_TESTS_FOLDER);
    };
    const std::vector<Array> arrays{Array({20, 3}, f32), Array({20, 3}, f32)};
    EXPECT_EQ(run(on("Haswell"), "haswell", s_, {a_, b_}, arrays), TAUT_OK) << printed_;
    EXPECT_THAT(numbers_of(arrays[1]), Each(1));
    EXPECT_EQ(run(on("Nehalem"), "haswell", s_, {a_, b_}, arrays), TAUT_UNSUPPORTED);
  }
}

TEST_F(Emulated, AnX86WhoseSystemDoesNotSaveWideRegistersLacksTheirInstructions) {
  const std::string command = fmt::format("qemu-x86_64 -cpu Haswell,-xsave '{}/native_runner'", TAUT_TESTS_FOLDER);
  EXPECT_EQ(run(command, "haswell", s_, {a_, b_}, {Array({2, 3}, f32), Array({2, 3}, f32)}), TAUT_UNSUPPORTED);
  EXPECT_THAT(printed_, HasSubstr("this CPU lacks avx, avx2, fma, f16c\n"));
}

TEST_F(Emulated, TheCallersFloatSettingsChangeNoBit) {
  expect_default_floats(fmt::format("'{}/native_runner'", TAUT_TESTS_FOLDER), "");
}
#endif

class OnAArch64 : public Emulated {
 protected:
  OnAArch64() {
    for (const std::string name : {"libtaut_runtime.so", "libtaut_runtime.so.0"}) {
      fs::create_symlink(TAUT_TESTS_FOLDER "/aarch64/" + name, path(name));
    }
  }

  static std::string on(const std::string& cpu) {
    return fmt::format("qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu {} '{}/aarch64_runner'", cpu, TAUT_TESTS_FOLDER);
  }

  // On the oldest CPU, and on one with f16 arithmetic and SVE.
  void expect_right(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given = {}) {
    const Reference expected = evaluate_reference(arguments, given);
    ASSERT_EQ(expected.error, std::nullopt);
    for (const auto& [cpu, emulated] : {std::pair{target_.cpu, "cortex-a53"}, {"neoverse-v2", "max"}}) {
      const std::vector<Array> arrays = arrays_for(arguments, given);
      ASSERT_EQ(run(on(emulated), cpu, schedule, arguments, arrays), TAUT_OK) << printed_;
      for (size_t i = 0; i < arrays.size(); ++i) {
        EXPECT_EQ(first_difference(arrays[i], expected.arrays[i], given.tolerance), std::nullopt)
            << arguments[i].name() << " on " << cpu;
      }
    }
  }

  template <class Benchmark>
  void expect_right(const Benchmark& kernel, const Given& given = {}) {
    expect_right(kernel.schedule(target_), kernel.arguments(), given);
  }

  const Target target_ = find_target("aarch64-linux-gnu");
};

TEST_F(OnAArch64, Reshape) {
  const kernels::Reshape reshape(130);
  expect_right(reshape.tuned_schedule(target_), reshape.arguments());
}

TEST_F(OnAArch64, Sgemm) {
  const Expr m = size_var(), n = size_var(), k = size_var();
  expect_right(kernels::Sgemm(m, n, k), {.sizes = {{m, 20}, {n, 37}, {k, 19}}});
}

TEST_F(OnAArch64, Softmax) { expect_right(kernels::Softmax(9, 103), {.tolerance = 1e-6}); }

TEST_F(OnAArch64, IntegerDotProducts) {
  for (size_t turn = 0; const Spelling& spelling : product_spellings()) {
    SCOPED_TRACE(spelling.name);
    const DotCase dot(spelling, all_dot_lanes[turn++ % all_dot_lanes.size()], 14, 71);
    expect_right(dot.schedule, dot.arguments(), dot.extremes());
  }
  const kernels::IntegerGemm gemm(7, 20, 11);
  expect_right(gemm.schedule(find_target("neoverse-v2")), gemm.arguments());
  expect_right(kernels::FourBitGemv(2, 3), {.tolerance = 1e-5});
}

TEST_F(OnAArch64, SinesAndPowers) {
  const Tensor x = placeholder({8}, f32, "x");
  const Tensor y = compute({8}, [&](Expr i) { return sin(x(i)) + (2 * cos(x(i))) + pow(abs(x(i)), -0.3); });
  const Schedule s({y});
  s[y].vectorize(y.axis(0));
  expect_right(s, {x, y},
               {.inputs = {{x, vector_of(f32, {0.5, -1, 7, 100, -3e6, 1e12, 1e25, 3e38})}}, .tolerance = 1e-5});
}

TEST_F(OnAArch64, Gathers) {
  expect_right(kernels::ArgmaxGather(5, 77));
  const Tensor data = placeholder({50}, f32, "data"), at = placeholder({11}, i32, "at"),
               picked = op::gather(data, at, 0);
  const Schedule s({picked});
  s[picked].vectorize(s[picked].split(picked.axis(0), 8).second);
  expect_right(s, {data, at, picked}, {.inputs = {{at, vector_of(i32, {3, 49, -1, 0, 7, 7, -50, 21, 2, 48, 9})}}});
  EXPECT_EQ(
      run(on("max"), target_.cpu, s, {data, at, picked}, {Array({50}, f32), counting(i32, {11}, 40), Array({11}, f32)}),
      TAUT_FAILED);
  EXPECT_THAT(printed_, HasSubstr("at(10) is 50, out of range"));
}

TEST_F(OnAArch64, TheOtherBenchmarks) {
  expect_right(kernels::Blur(70));
  expect_right(kernels::Conv(5, 16));
  expect_right(kernels::Transpose(37, 70));
  const kernels::EmbeddingBag bag(60, 20, 9, 5);
  expect_right(bag, {.inputs = {{bag.indices, counting(i64, {9, 5})}}});
}

TEST_F(OnAArch64, ArithmeticAndCastsOfEveryType) {
  const std::vector<double> numbers{0,   -0.0,  1,    -1,  2.5,   -3.5,  7,        127, -128,
                                    255, 65504, 1e-7, 3e9, -1e19, 1e300, INFINITY, NAN};
  const int64_t count = std::ssize(numbers);
  const Tensor x = placeholder({count}, f64, "x");
  std::vector<Tensor> parts;
  for (const DType type : {i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64}) {
    parts.push_back(compute(
        {5, count, count},
        [&](Expr op, Expr i, Expr j) {
          const Expr a = cast(type, x(i)), b = cast(type, x(j));
          return cast(f64,
                      select(op == 0, a + b,
                             select(op == 1, a * b, select(op == 2, a / b, select(op == 3, min(a, b), max(a, b))))));
        },
        printed(type)));
  }
  const Tensor all = op::concat(parts, 0);
  const Schedule s({all});
  for (const Tensor& part : parts) s[part].vectorize(s[part].split(part.axis(2), 8).second);
  expect_right(s, {x, all}, {.inputs = {{x, vector_of(f64, numbers)}}});
}

TEST_F(OnAArch64, TheCallersFloatSettingsChangeNoBit) { expect_default_floats(on("cortex-a53"), target_.cpu); }

TEST_F(OnAArch64, ACpuWithoutTheInstructionsGivesAnErrorAndNoSignal) {
  EXPECT_EQ(run(on("cortex-a53"), "neoverse-v2", s_, {a_, b_}, {Array({2, 3}, f32), Array({2, 3}, f32)}),
            TAUT_UNSUPPORTED);
  EXPECT_THAT(printed_, HasSubstr("this CPU lacks fullfp16, dotprod, sve"));
}

}  // namespace
}  // namespace taut::test
