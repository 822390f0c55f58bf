// The taut program, as a user runs it.
#include <onnx/onnx_pb.h>

#include "tests/onnx/models.h"

namespace taut::test {
namespace {

using enum DType;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

class TautProgram : public WithFiles {
 protected:
  TautProgram() {
    write_model(graph_);
    save_npy(path("x.npy"), counting(f32, {3, 2}));
    save_npy(path("at.npy"), vector_of(i64, {2, -3}));
  }

  // In the test's folder. Gives the exit status.
  int taut(const std::string& arguments, const std::string& before = "") {
    const int status = std::system(
        fmt::format("cd '{}' && {} '{}' {} >stdout 2>stderr", path(""), before, TAUT_PROGRAM, arguments).c_str());
    out_ = contents_of(path("stdout"));
    error_ = contents_of(path("stderr"));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::vector<std::string> files_in(const std::string& folder) const {
    std::vector<std::string> names;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(path(folder), absent)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  const std::string graph_ =
      "(float[n, 2] x, int32[m] at) => (float[m, 2] y, float[n, 2] z, float[n, 2] w) {"
      " y = Gather(x, at)  z = Neg(x)  w = Abs(x) }";
  const std::string run_ = "run models/model.onnx --output-dir out/deep --input x=x.npy ";
  std::string out_, error_;
};

TEST_F(TautProgram, BenchTimesAModelByItsNodes) {
  EXPECT_EQ(taut("bench models/model.onnx -i x=x.npy -i at=at.npy --seconds 0 --threads 1 --no-winograd"), 0) << error_;
  for (const char* part : {"first result", "each run", "peak memory", "Gather node \"y\"", "all the rest"}) {
    EXPECT_THAT(out_, HasSubstr(part));
  }
  EXPECT_EQ(taut("bench models/model.onnx -i x=x.npy"), 1);
  EXPECT_THAT(error_, HasSubstr("--input at=FILE.npy"));
  EXPECT_EQ(taut("bench models/model.onnx --threads 0"), 2);
}

TEST_F(TautProgram, ShowsEachKernelOfAModelWhoseShapesComeFromData) {
  write_model("(float[n, 2] x) => (int64[2, m] y) { y = NonZero(x) }");
  EXPECT_EQ(taut("show models/model.onnx --loops"), 0) << error_;
  EXPECT_THAT(out_, HasSubstr("// Kernel 2 of 2"));
}

TEST_F(TautProgram, HasTheUsualOptionsAndExitCodes) {
  EXPECT_EQ(taut("--version"), 0);
  EXPECT_THAT(out_, testing::MatchesRegex("taut [0-9.]+\n"));
  EXPECT_EQ(taut("run --help"), 0);
  EXPECT_THAT(out_, HasSubstr("--output-dir"));
  for (const char* wrong : {"", "walk", "run", "run m.onnx", "run m.onnx -o d -i x.npy", "run a.cc -o d",
                            "build a.cc -o a.o", "show m.onnx --loops --llvm", "show m.onnx --size n=2x"}) {
    EXPECT_EQ(taut(wrong), 2) << wrong;
    EXPECT_THAT(error_, HasSubstr("--help")) << wrong;
  }
}

TEST_F(TautProgram, RunsAModelOnTheSizesOfItsInputs) {
  ASSERT_EQ(taut(run_ + "--input at=at.npy"), 0) << error_;
  EXPECT_EQ(error_, "taut: at.npy holds i64, and is converted to i32\n");
  EXPECT_THAT(files_in("out/deep"), UnorderedElementsAre("y.npy", "z.npy", "w.npy"));
  EXPECT_EQ(first_difference(load_npy(path("out/deep/y.npy")), array_of(f32, {2, 2}, {4, 5, 0, 1})), std::nullopt);
}

TEST_F(TautProgram, BindsAnInputThatDecidesAShape) {
  write_model("(float[n, 2] x, int64[2] to) => (float[a, b] y) { y = Reshape(x, to) }");
  save_npy(path("to.npy"), vector_of(i64, {1, -1}));
  ASSERT_EQ(taut(run_ + "-i to=to.npy"), 0) << error_;
  EXPECT_EQ(out_, "out/deep/y.npy: f32 (1, 6)\n");
}

TEST_F(TautProgram, KeepsEveryOutputInsideTheFolder) {
  write_model(graph_, 17, [](onnx::ModelProto& model) {
    for (int k = 0; const char* name : {"../y", "/z", ".._y"}) {
      model.mutable_graph()->mutable_output(k)->set_name(name);
      model.mutable_graph()->mutable_node(k++)->set_output(0, name);
    }
  });
  std::filesystem::create_directories(path("out/deep"));
  std::filesystem::create_symlink(write("kept", "old"), path("out/deep/_z.npy"));
  ASSERT_EQ(taut(run_ + "-i at=at.npy"), 0) << error_;
  EXPECT_THAT(files_in("out"), ElementsAre("deep"));
  EXPECT_THAT(files_in("out/deep"), UnorderedElementsAre(".._y-2.npy", "_z.npy", ".._y.npy"));
  EXPECT_EQ(contents_of(path("kept")), "old");
}

TEST_F(TautProgram, SaysWhatIsWrongAndWritesNothing) {
  save_npy(path("far.npy"), vector_of(i32, {3}));
  save_npy(path("wide.npy"), vector_of(i64, {0x1p40}));
  for (const auto& [more, message] : std::map<std::string, std::string>{
           {"", "needs inputs that are not given: at\n  hint: add --input at=FILE.npy"},
           {"-i to=at.npy", "has no input \"to\"\n  hint: its inputs are: x, at"},
           {"-i x=x.npy", "given twice"},
           {"-i at=none.npy", "taut: none.npy cannot be read"},
           {"-i at=x.npy", "taut: x.npy holds f32, where i32 is wanted"},
           {"-i at=wide.npy", "does not fit in i32"},
           {"-i at=far.npy",
            "taut: Gather node \"y\" (opset 17): gather: at(0) is 3, out of range for an axis of extent 3"}}) {
    EXPECT_EQ(taut(run_ + more), 1) << more;
    EXPECT_THAT(error_, HasSubstr(message));
    EXPECT_THAT(files_in("out"), IsEmpty());
  }
}

TEST_F(TautProgram, NamesTheInputOfABadIndexThatWasNarrowed) {
  write_model("(float[n, 2] x, int64[m] at) => (float[m, 2] y) { y = Gather(x, at) }");
  save_npy(path("at.npy"), vector_of(i64, {0, 7}));
  EXPECT_EQ(taut(run_ + "-i at=at.npy"), 1);
  EXPECT_THAT(error_, HasSubstr("at(1) is 7, out of range"));
}

TEST_F(TautProgram, QuotesNoLineOfItsOwnSourceAndLeavesAFilesNameWhole) {
  save_npy(path("far.npy"), vector_of(i32, {3}));
  EXPECT_EQ(taut(run_ + "-i at=far.npy"), 1);
  EXPECT_THAT(error_, Not(HasSubstr(".cc:")));
  EXPECT_EQ(taut("show 'odd.cc:12: name.onnx'"), 1);
  EXPECT_THAT(error_, testing::StartsWith("taut: odd.cc:12: name.onnx: cannot be read"));
}

TEST_F(TautProgram, LeavesNoOutputIfOneCannotBeWritten) {
  save_npy(path("x.npy"), Array({100000, 2}, f32));
  EXPECT_EQ(taut(run_ + "-i at=at.npy", "ulimit -f 100 &&"), 1);
  EXPECT_THAT(error_, HasSubstr("File too large"));
  EXPECT_THAT(files_in("out/deep"), IsEmpty());
}

TEST_F(TautProgram, ShowsEachStepFromGraphToCode) {
  for (const auto& [view, part] : std::map<std::string, std::string>{{"", "f32(n, 2)"},
                                                                     {"--size n=77", "f32(77, 2)"},
                                                                     {"--schedule", ".vectorize("},
                                                                     {"--bounds", "root"},
                                                                     {"--loops", "for "},
                                                                     {"--schedule --cpu cortex-a72", ".vectorize("},
                                                                     {"--llvm", "define "}}) {
    EXPECT_EQ(taut("show models/model.onnx " + view), 0) << error_;
    EXPECT_THAT(out_, HasSubstr(part));
  }
  EXPECT_EQ(taut("show models/model.onnx --schedule --cpu abacus"), 1);
  EXPECT_THAT(error_, HasSubstr("abacus"));
  EXPECT_EQ(taut("show models/model.onnx --html page.html"), 1);
  EXPECT_THAT(error_, HasSubstr("--size"));
  EXPECT_EQ(taut("show models/model.onnx --html page.html --size m=4 -i x=x.npy"), 0) << error_;
  EXPECT_THAT(contents_of(path("page.html")), HasSubstr("</html>"));
}

TEST_F(TautProgram, BuildsALibraryThatACProgramCalls) {
  write_model(
      "(float[n, 2] x, int32[m] at) => (float[m, 2] y) <float[2] w = {10, 100}> { g = Gather(x, at)  y = Mul(g, w) }");
  write("user.c", R"(
    #include <stdio.h>
    #include "picker.h"
    int main(void) {
      float x[] = {1, 2, 3, 4}, y[2];
      int32_t at[] = {-1};
      DLTensor t[] = {{x, {kDLCPU}, 2, {kDLFloat, 32, 1}, (int64_t[]){2, 2}}, {at, {kDLCPU}, 1, {kDLInt, 32, 1}, (int64_t[]){1}},
                      {y, {kDLCPU}, 2, {kDLFloat, 32, 1}, (int64_t[]){1, 2}}};
      if (pick_run(t, t + 1, t + 2) == TAUT_OK) printf("%g %g ", y[0], y[1]);
      at[0] = 2;
      if (pick_run(t, t + 1, t + 2) == TAUT_FAILED) puts(taut_last_error());
    })");
  ASSERT_EQ(taut("build models/model.onnx -o libpicker.so --name pick --size m=1"), 0) << error_;
  const std::string tree = std::filesystem::path(TAUT_PROGRAM).parent_path().parent_path();
  const std::string command = fmt::format(
      "cd '{0}' && cc {2}{3} user.c -I '{1}/include' -L . -L '{1}' -lpicker -ltaut_runtime -Wl,-rpath,. "
      "'-Wl,-rpath,{1}' && ./a.out >stdout",
      path(""), tree, *TAUT_SANITIZE ? "-fsanitize=" : "", TAUT_SANITIZE);
  ASSERT_EQ(std::system(command.c_str()), 0);
  EXPECT_THAT(contents_of(path("stdout")),
              testing::StartsWith("30 400 pick_run: Gather node \"g\" (opset 17): gather: at(0) is 2, out of range"));

  EXPECT_EQ(taut("build models/model.onnx -o arm.o --cpu cortex-a72"), 0) << error_;
  EXPECT_THAT(contents_of(path("arm.h")), HasSubstr("aarch64"));
  EXPECT_EQ(taut("build models/model.onnx -o views.o --cpu native --strided"), 0) << error_;
  EXPECT_THAT(contents_of(path("views.h")), HasSubstr(", with any strides"));
  EXPECT_EQ(taut("build models/model.onnx -o k.o --cpu abacus"), 1);
  EXPECT_THAT(error_, testing::StartsWith("taut: \"abacus\""));
  EXPECT_EQ(taut("build models/model.onnx"), 2);
}

TEST_F(TautProgram, PassesOnAScriptsArgumentsAndStatus) {
  write("-a $b.CC", "int main(int count, char** words) { return count == 3 && words[2][0] == '-' ? 7 : 0; }");
  EXPECT_EQ(taut("run './-a $b.CC' -- 'x y' --help"), 7) << error_;
  write("bad.cc", "int main() { return nothing; }");
  EXPECT_EQ(taut("run bad.cc"), 1);
  EXPECT_THAT(error_, testing::AllOf(HasSubstr("nothing"), HasSubstr("bad.cc does not compile")));
}

// The names are no identifiers, and the schedule has a tile, both kinds of panel, rows and constants.
TEST_F(TautProgram, PrintedScheduleCompilesAndDoesTheSame) {
  const std::string graph = R"(
    const Tensor x = placeholder({40, 24}, DType::f32, "int"), w = constant(Array({24, 100}, DType::f32), "2 \"w\"\n");
    const Tensor y = op::relu(op::matmul(x, w)), z = op::softmax(op::matmul(y, op::transpose(y)));
    Schedule s({z});)";
  const Tensor x = placeholder({40, 24}, f32, "int"), w = constant(Array({24, 100}, f32), "2 \"w\"\n");
  const Tensor y = op::relu(op::matmul(x, w)), z = op::softmax(op::matmul(y, op::transpose(y)));
  Schedule s({z});
  const std::string choices = auto_schedule(s);
  write("pasted.cc", "#include <iostream>\n#include <taut/taut.h>\nusing namespace taut;\nint main() {" + graph +
                         choices + "std::cout << s; }");
  const char* sanitizers = TAUT_SANITIZE;
  ASSERT_EQ(taut("run pasted.cc", *sanitizers ? fmt::format("CXX='c++ -fsanitize={}'", sanitizers) : ""), 0) << error_;
  EXPECT_EQ(out_, printed(s));
}

}  // namespace
}  // namespace taut::test
