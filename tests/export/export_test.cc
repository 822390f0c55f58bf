// Exported kernels: their files, and calls from this process.
#include <dlfcn.h>
#include <taut/runtime.h>

#include <thread>

#include "runtime/exported.h"
#include "runtime/limits.h"
#include "tests/export/with_kernel.h"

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

class Export : public WithKernel {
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

  int libraries_ = 0;
};

TEST_F(Export, ARecurrenceRunsItsRoundsUntilItStops) {
  const Tensor start = placeholder({size_var("n")}, i32);
  const auto doubling = [](Expr /*t*/, const std::vector<Tensor>& state) { return op::add(state[0], state[0]); };
  const auto is_large = [](const std::vector<Tensor>& state) { return state[0](1) > 20; };
  const Tensor last = recur(100, start, doubling, {.until = is_large})[0];
  const Array in = array_of(i32, {3}, {1, 3, 5}), out({3}, i32);
  EXPECT_EQ(load(Schedule({last}), {start, last})(in, out), 0);
  EXPECT_THAT(numbers_of(out), ElementsAre(8, 24, 40));
}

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
  EXPECT_THAT(contents_of(path("k.h")),
              AllOf(HasSubstr("int kernel_run("), HasSubstr("in_a_b_2_2"), HasSubstr("in_tensor,")));
  write("user.c", "#include <errno.h>\n#include \"k.h\"\n#include \"3 d'$(x).h\"\n");
  for (const char* compiler : {"cc -std=c99", "c++ -x c++"}) {
    EXPECT_EQ(shell(fmt::format("{} -Wall -Wextra -pedantic -Werror -I '{}' -c user.c", compiler, TAUT_HEADERS)), 0)
        << printed_;
  }
}

TEST_F(Export, AnObjectHasTwoGlobalSymbolsAndIsTheSameEachTime) {
  export_kernel(s_, {a_, b_}, path("k.o"));
  const std::string first = contents_of(path("k.o"));
  export_kernel(s_, {a_, b_}, path("k.o"));
  EXPECT_EQ(contents_of(path("k.o")), first);
  EXPECT_EQ(shell("nm --extern-only --defined-only --just-symbols k.o"), 0);
  EXPECT_EQ(printed_, "k_run\nk_run_with\n");
}

TEST_F(Export, ATopkSelectsAndSorts) {
  const Tensor scores = placeholder({n_}, f32), best = op::topk(scores, 3).second;
  const Array in = vector_of(f32, {1, 7, -2, 9, 7}), out({3}, i64);
  EXPECT_EQ(load(Schedule({best}), {scores, best})(in, out), 0);
  EXPECT_THAT(numbers_of(out), ElementsAre(3, 1, 4));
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

TEST_F(Export, RefusesConstantsThatTogetherPassTheLimit) {
  const Array part({detail::max_exported_constant_bytes / 16 + 1}, u8);
  Tensor sum = constant(part);
  for (int parts = 1; parts < 16; ++parts) sum = op::add(sum, constant(part));
  EXPECT_REFUSED(export_kernel(Schedule({sum}), {sum}, path("k.o")), here(), "1073741840 bytes of constants",
                 "1073741824", "inputs");
  EXPECT_TRUE(fs::is_empty(path("")));
}

}  // namespace
}  // namespace taut::test
