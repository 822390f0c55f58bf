// Exported kernels: in this process, from C, and on other CPUs under qemu.
#include <dlfcn.h>
#include <taut/runtime.h>

#include <thread>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/reshape.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "bench/kernels/transpose.h"
#include "runtime/dlpack.h"
#include "runtime/exported.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

extern "C" float export_test_halve(float x) { return x / 2; }

namespace taut::test {
namespace {

namespace fs = std::filesystem;
using enum DType;
using ::testing::AllOf;
using ::testing::StartsWith;

// An Array as a DLTensor, until the end of the expression or scope.
struct Lent {
  Lent(const Array& array) : managed(array.to_dlpack()) {}
  Lent(const Lent&) = delete;
  ~Lent() { managed->deleter(managed); }
  DLTensor* tensor() const { return &managed->dl_tensor; }

  DLManagedTensor* managed;
};

class Export : public InFolder {
 protected:
  // Of two arguments.
  using Function = int(const DLTensor*, const DLTensor*);

  std::function<int(const Lent&, const Lent&)> load(const Schedule& schedule, const std::vector<Tensor>& arguments,
                                                    const BuildOptions& options = {}) {
    const std::string file = path(fmt::format("libk{}.so", ++libraries_));
    export_kernel(schedule, arguments, file, {.name = "k", .build = options});
    void* handle = dlopen(file.c_str(), RTLD_NOW);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    return [library = std::shared_ptr<void>(handle, dlclose)](const Lent& in, const Lent& out) {
      return reinterpret_cast<Function*>(dlsym(library.get(), "k_run"))(in.tensor(), out.tensor());
    };
  }

  // In the test's folder. Gives the exit status, and keeps what was printed.
  int shell(const std::string& command) {
    const int status = std::system(fmt::format("cd '{}' && ({}) >printed 2>&1", path(""), command).c_str());
    printed_ = contents_of(path("printed"));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  const Expr n_ = size_var("n");
  const Tensor a_ = placeholder({n_, 3}, f32, "A");
  const Tensor b_ = compute({n_, 3}, [&](Expr i, Expr j) { return a_(i, j) + 1; }, "B");
  const Schedule s_ = Schedule({b_});
  std::string printed_;
  int libraries_ = 0;
};

TEST_F(Export, ALibraryRunsWithItsConstantsScratchAndThreadsFromManyCallers) {
  const Tensor weights = constant(vector_of(f32, {2, 3, 5}));
  const Tensor scaled = compute({n_, 3}, [&](Expr i, Expr j) { return b_(i, j) * weights(j); });
  const Schedule s({scaled});
  s[scaled].parallel(scaled.axis(0));
  for (const bool checked : {false, true}) {
    const auto kernel = load(s, {a_, scaled}, {.checked = checked});
    std::vector<std::jthread> callers;
    for (const int64_t rows : {0, 1, 7, 500}) {
      const Array in = random_array(f32, {rows, 3}, rows), expected = reference_of(scaled, {.inputs = {{a_, in}}});
      callers.emplace_back([=, &kernel] {
        const Array out({rows, 3}, f32);
        EXPECT_EQ(kernel(in, out), TAUT_OK) << taut_last_error();
        EXPECT_EQ(first_difference(out, expected), std::nullopt);
      });
    }
  }
}

TEST_F(Export, BadTensorsGiveAStatusAndAMessageWithNoSourceLine) {
  const auto kernel = load(s_, {a_, b_});
  const auto fault_of = [&](const Lent& in, const Lent& out) {
    EXPECT_EQ(kernel(in, out), TAUT_FAILED);
    return std::string(taut_last_error());
  };
  const Array in({2, 3}, f32), out({2, 3}, f32);
  EXPECT_THAT(fault_of(Array({2, 3}, f64), out), StartsWith("k_run: argument 1 (A) must be f32 (n, 3), but is f64"));
  EXPECT_THAT(fault_of(in, Array({6}, f32)), HasSubstr("argument 2 (B) must be"));
  EXPECT_THAT(fault_of(in, Array({5, 3}, f32)), StartsWith("k_run: axis 0 of the array for B has extent 5"));
  EXPECT_THAT(fault_of(in, in), HasSubstr("overlaps"));
  const Lent broadcast(in);
  broadcast.tensor()->strides[0] = 0;
  EXPECT_THAT(fault_of(broadcast, out), HasSubstr("argument 1 (A) is not dense and row-major"));
  EXPECT_THAT(numbers_of(out), Each(0));
  std::jthread([] { EXPECT_STREQ(taut_last_error(), ""); }).join();
  EXPECT_THAT(contents_of(path("libk1.so")), Not(HasSubstr("export_test.cc")));
}

TEST_F(Export, AHostsParallelForRunsTheLoops) {
  s_[b_].parallel(b_.axis(0));
  const auto kernel = load(s_, {a_, b_});
  int64_t iterations = 0;
  taut_set_parallel_for(
      [](void* count, int64_t begin, int64_t end, TautLoopBody body, void* closure) {
        for (int64_t i = begin; i < end; ++i, ++*static_cast<int64_t*>(count)) body(closure, i, i + 1);
      },
      &iterations);
  const Array out({9, 3}, f32);
  EXPECT_EQ(kernel(Array({9, 3}, f32), out), TAUT_OK);
  taut_set_parallel_for(nullptr, nullptr);
  EXPECT_EQ(iterations, 9);
  EXPECT_THAT(numbers_of(out), Each(1));
}

TEST_F(Export, CallExternBecomesAnImportOfTheHostsFunction) {
  const auto calling = [&](const char* name) {
    return compute({n_, 3}, [&](Expr i, Expr j) { return call_extern(f32, name, {a_(i, j)}); });
  };
  const Tensor halves = calling("export_test_halve"), odd = calling("a b");
  const Array out({1, 3}, f32);
  EXPECT_EQ(load(Schedule({halves}), {a_, halves})(counting(f32, {1, 3}), out), TAUT_OK);
  EXPECT_THAT(numbers_of(out), ElementsAre(0, 0.5, 1));
  EXPECT_REFUSED(export_kernel(Schedule({odd}), {a_, odd}, path("k.o")), "\"a b\"", "C identifier");
}

TEST_F(Export, AKernelOfALaterVersionIsRefused) {
  TautExport later{};
  later.version = taut_interface_version() + 1;
  later.name = "k_run";
  EXPECT_EQ(taut_call_export(&later, nullptr), TAUT_UNSUPPORTED);
  EXPECT_THAT(taut_last_error(), HasSubstr(fmt::format("needs version {}", TAUT_INTERFACE_VERSION + 1)));
}

TEST_F(Export, AnyNamesGiveAHeaderThatCAndCxxAccept) {
  const Expr size = size_var("n\\\n#error ?\?/");
  std::vector<Tensor> arguments;
  for (const char* name : {"int", "a b", "a-b", "a_b_2", "0", "*/ é\n#error", "__"}) {
    arguments.push_back(placeholder({size}, f32, name));
  }
  arguments.push_back(compute({size}, [&](Expr i) { return arguments[0](i); }, "errno"));
  const Schedule s({arguments.back()});
  export_kernel(s, arguments, path("lib3 d'$(x).so"));
  export_kernel(s, arguments, path("k.o"), {.name = "--"});
  EXPECT_THAT(contents_of(path("3 d'$(x).h")), HasSubstr("int kernel_3_d_x_run("));
  EXPECT_THAT(contents_of(path("k.h")), AllOf(HasSubstr("int kernel_run("), HasSubstr("in_a_b_2_2")));
  write("user.c", "#include <errno.h>\n#include \"k.h\"\n#include \"3 d'$(x).h\"\n");
  for (const char* compiler : {"cc -std=c99", "c++ -x c++"}) {
    EXPECT_EQ(shell(fmt::format("{} -Wall -Wextra -pedantic -Werror -I '{}' -c user.c", compiler, TAUT_HEADERS)), 0)
        << printed_;
  }
}

TEST_F(Export, AnObjectHasOneGlobalSymbolAndIsTheSameEachTime) {
  export_kernel(s_, {a_, b_}, path("k.o"));
  const std::string first = contents_of(path("k.o"));
  export_kernel(s_, {a_, b_}, path("k.o"));
  EXPECT_EQ(contents_of(path("k.o")), first);
  EXPECT_EQ(shell("nm --extern-only --defined-only --just-symbols k.o"), 0);
  EXPECT_EQ(printed_, "k_run\n");
}

TEST_F(Export, RefusesWhatCannotBeShippedAndWritesNothing) {
  const Tensor reversed = extern_stage({n_, 3}, {f32}, {a_}, reverse_elements, "reversed")[0];
  EXPECT_REFUSED(export_kernel(Schedule({reversed}), {a_, reversed}, path("k.so")), here(), "extern stage reversed");
  EXPECT_REFUSED(export_kernel(s_, {a_, b_}, path("k.a")), here(), ".o", ".so");
  EXPECT_REFUSED(export_kernel(s_, {a_, b_}, path("absent/k.o")), here(), "cannot write");
  for (const char* cpu : {"abacus", "riscv64-linux-gnu", "x86_64-linux-gnux32", "aarch64-apple-darwin"}) {
    EXPECT_REFUSED(export_kernel(s_, {a_, b_}, path("k.o"), {.build = {.cpu = cpu}}), cpu, "hint");
  }
  for (const char* compiler : {"false", "no-such-compiler"}) {
    setenv("CC", compiler, 1);
    EXPECT_REFUSED(export_kernel(s_, {a_, b_}, path("k.so")), compiler, "set CC");
    unsetenv("CC");
  }
  EXPECT_TRUE(fs::is_empty(path("")));

  write("k.h", "// Mine.\n");
  EXPECT_REFUSED(export_kernel(s_, {a_, b_}, path("libk.so")), "k.h", "did not write");
  EXPECT_EQ(contents_of(path("k.h")), "// Mine.\n");
}

class Emulated : public Export {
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

TEST_F(OnAArch64, ACpuWithoutTheInstructionsGivesAnErrorAndNoSignal) {
  EXPECT_EQ(run(on("cortex-a53"), "neoverse-v2", s_, {a_, b_}, {Array({2, 3}, f32), Array({2, 3}, f32)}),
            TAUT_UNSUPPORTED);
  EXPECT_THAT(printed_, HasSubstr("this CPU lacks fullfp16, dotprod, sve"));
}

}  // namespace
}  // namespace taut::test
