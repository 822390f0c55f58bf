// What the tests of every layer use.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <taut/explain.h>
#include <taut/taut.h>

#include <cstdint>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/graphs.h"
#include "tests/support/loops.h"
#include "tests/support/reference.h"

// The statement throws an Error, not an internal one. Each string that follows is its place, or part of the rest.
#define EXPECT_REFUSED(statement, ...) EXPECT_TRUE(::taut::test::is_refused([&] { statement; }, {__VA_ARGS__}))

namespace taut::test {

using ::testing::AssertionResult;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;

// The schedule's bounds hold, and its checked and its plain kernel both give what the reference evaluator
// gives. Where that fails, so must they.
AssertionResult matches_reference(const Schedule& schedule, const std::vector<Tensor>& arguments,
                                  const Given& given = {});

// The same on the simulated device, in two orders of its threads.
AssertionResult matches_reference_on_gpu(const Schedule& schedule, const std::vector<Tensor>& arguments,
                                         const Given& given = {});

// Builds and runs a schedule, and gives the elements of its last argument.
std::vector<double> result_of(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given = {},
                              const BuildOptions& options = {});

// Of a stage's region. An extent or a stride that is no constant comes back as -1; held_by then throws.
std::vector<int64_t> extents_of(const Schedule& schedule, const Tensor& tensor);
std::vector<int64_t> strides_of(const Schedule& schedule, const Tensor& tensor);
int64_t held_by(const Schedule& schedule, const Tensor& tensor);
bool is_box(const Schedule& schedule, const Tensor& tensor);

// How many elements of a stage one run of the checked kernel computes.
int64_t evaluations_of(const Schedule& schedule, const std::vector<Tensor>& arguments, const Tensor& tensor,
                       const Given& given = {});
// The same, in all the runs of a checked kernel so far.
int64_t evaluations_in(const Kernel& kernel, const Tensor& tensor);

AssertionResult is_refused(const std::function<void()>& action, const std::vector<std::string>& message_parts);

// "file.cc:12:", as an Error quotes the caller's line or one that many lines further down.
std::string here(int lines_down = 0, Location where = Location::current());

template <class Printable>
std::string printed(const Printable& value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

int occurrences(std::string_view text, std::string_view part);

}  // namespace taut::test
