// The results that are kept: who uses them, how processes share them, and their files.
#include <sys/wait.h>
#include <taut/taut.h>
#include <unistd.h>

#include <csignal>

#include "autoschedule/model_kernel.h"
#include "autoschedule/search/kept_results.h"
#include "runtime/parallel.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

class KeptResults : public InFolder {
 protected:
  void SetUp() override { use_folder("cache"); }
  void TearDown() override {
    setenv("TAUT_CACHE_DIR", "", 1);
    unsetenv("TAUT_USE_TUNING");
  }
  void use_folder(const std::string& name) {
    unsetenv("TAUT_USE_TUNING");
    setenv("TAUT_CACHE_DIR", path(name).c_str(), 1);
  }

  // Each call makes the graph anew, with other names and weights.
  std::vector<Tensor> new_graph(int64_t length = 40, float offset = 1) {
    const std::string suffix = std::to_string(++graphs_);
    const Tensor x = placeholder({length}, DType::f32, "x" + suffix);
    const Tensor weights = constant(random_array(DType::f32, {length}, graphs_));
    return {x, compute({length}, [&](Expr i) { return (x(i) * weights(i)) + offset; }, "y" + suffix)};
  }

  // One that can be told by the name of its cache.
  detail::TunedResult result_named(const std::string& mark, int64_t per_mille, int64_t length = 40) {
    const Tensor y = new_graph(length).back();
    Schedule s({y});
    const std::string key = detail::tuning_key(s, 1, {});
    s.cache_write(y, mark);
    return {key, per_mille, s.trace()};
  }

  std::string choices(const AutoScheduleOptions& options = {.tuned = true, .threads = 1}, int64_t length = 40,
                      float offset = 1) {
    Schedule s({new_graph(length, offset).back()});
    return auto_schedule(s, options);
  }

 private:
  int graphs_ = 0;
};

TEST_F(KeptResults, AreUsedOnlyWhenAskedForAndOnlyForTheSameDefinitions) {
  detail::keep_result(result_named("kept", 900), {});
  EXPECT_THAT(choices(), HasSubstr("kept"));
  EXPECT_THAT(choices({.threads = 1}), Not(HasSubstr("kept")));
  EXPECT_THAT(choices({.cpu = "aarch64-linux-gnu", .tuned = true, .threads = 1}), Not(HasSubstr("kept")));
  EXPECT_THAT(choices({.tuned = true, .threads = 1}, 41), Not(HasSubstr("kept")));
  EXPECT_THAT(choices({.tuned = true, .threads = 1}, 40, 2), Not(HasSubstr("kept")));
  EXPECT_EQ(occurrences(choices({.tuned = true, .threads = 2}), "\"kept\""),
            detail::threads_granted(2, {}) == 1 ? 1 : 0);
  setenv("TAUT_USE_TUNING", "0", 1);
  EXPECT_THAT(choices(), Not(HasSubstr("kept")));
}

TEST_F(KeptResults, ReachAModelWhoseKernelIsInTheCacheAlready) {
  const std::vector<Tensor> graph = new_graph();
  const auto stages = [&] {
    const BuildOptions options{.threads = 1, .profiled = true, .cached = true};
    return detail::build_model_kernel({graph[0]}, {graph[1]}, {options}).stage_times().size();
  };
  EXPECT_EQ(stages(), 1);
  detail::keep_result(result_named("kept", 900), {});
  EXPECT_EQ(stages(), 2);
  EXPECT_EQ(stages(), 2);
}

TEST_F(KeptResults, TheFastestOfManyWritersWinsAndAKillDamagesNothing) {
  std::vector<pid_t> writers;
  for (int k = 0; k < 4; ++k) {
    const detail::TunedResult own = result_named("writer" + std::to_string(k), 500 + k);
    detail::keep_result(own, {});
    if (writers.emplace_back(fork()) != 0) continue;
    while (true) detail::keep_result(own, {});
  }
  for (const pid_t writer : writers) {
    for (int k = 0; k < 10; ++k) EXPECT_THAT(choices(), HasSubstr("writer0"));
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
  }
  EXPECT_EQ(detail::kept_results("").size(), 4);
}

TEST_F(KeptResults, ADamagedOneIsPassedOverAloud) {
  detail::keep_result(result_named("kept", 900), {});
  std::filesystem::resize_file(*std::filesystem::directory_iterator(path("cache/tuning-1")), 150);
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(choices(), Not(HasSubstr("kept")));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("passing over"));
}

TEST_F(KeptResults, TravelInAFileWhateverItsLineEnds) {
  for (const auto& result : {result_named("slow", 900), result_named("fast", 800), result_named("other", 700, 8)}) {
    detail::keep_result(result, {});
  }
  EXPECT_EQ(export_tuning(path("results")), 2);
  std::string for_windows = "\xef\xbb\xbf";
  for (const char c : contents_of(path("results"))) for_windows += c == '\n' ? " \r\n" : std::string(1, c);

  use_folder("elsewhere");
  EXPECT_THAT(choices(), Not(HasSubstr("fast")));
  EXPECT_EQ(import_tuning(write("copy", for_windows)), 2);
  EXPECT_THAT(choices(), HasSubstr("fast"));
  EXPECT_THAT(choices({.tuned = true, .threads = 1}, 8), HasSubstr("other"));
}

TEST_F(KeptResults, AnImportNeedsNoCacheFolder) {
  const detail::TunedResult result = result_named("shipped", 900);
  setenv("TAUT_CACHE_DIR", "", 1);
  import_tuning(write("results", detail::text_of_results({result})));
  EXPECT_THAT(choices(), HasSubstr("shipped"));
  detail::forget_result(result);
}

TEST_F(KeptResults, AFileWithAFaultIsRefusedWhole) {
  const std::string text = detail::text_of_results({result_named("first", 900), result_named("second", 800, 8)});
  const auto edited = [&](const std::string& from, const std::string& to) {
    return write("file", std::string(text).replace(text.rfind(from), from.size(), to));
  };
  EXPECT_REFUSED(import_tuning(edited("tuning 1", "tuning 2")), "has version 2");
  EXPECT_REFUSED(import_tuning(edited(" 800 ", " 100 ")), "first line of result 2");
  EXPECT_REFUSED(import_tuning(edited("\"second\"", "\"secund\"")), "in result 2");
  EXPECT_REFUSED(import_tuning(edited("end 2", "")), "cut short");
  EXPECT_REFUSED(import_tuning(write("file", text + text)), "goes on after its end");
  EXPECT_REFUSED(import_tuning(write("file", "\xff\xfet")), "UTF-16");
  EXPECT_REFUSED(import_tuning(write("file", "")), "not a file of Taut's tuning results");
  EXPECT_REFUSED(import_tuning(path("missing")), "No such file");
  EXPECT_THAT(choices(), Not(HasSubstr("first")));
}

TEST_F(KeptResults, ASearchDoesNotStartIfItCouldKeepNothing) {
  write("cache", "a file");
  const std::vector<Tensor> graph = new_graph();
  Schedule s({graph[1]});
  EXPECT_REFUSED(tune(s, graph), "cannot keep results in");
  EXPECT_EQ(s.trace().size(), 0);
}

}  // namespace
}  // namespace taut::test
