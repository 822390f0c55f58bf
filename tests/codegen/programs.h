// Loop IR written by hand, so that these tests decide exactly what code generation sees.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lower/ir.h"
#include "runtime/routine.h"
#include "tests/support/testing.h"

namespace taut::test {

using detail::BufferRef;
using detail::Stmt;
using LoopBody = std::function<Stmt(const Expr& variable)>;

BufferRef buffer(DType type, int64_t elements, const std::string& name = "buffer");
Expr at(const BufferRef& buffer, const Expr& offset, const Expr& guard = detail::boolean(true));

Stmt serial_loop(const Expr& extent, const LoopBody& body);
Stmt parallel_loop(const Expr& extent, const LoopBody& body);
Stmt vector_loop(int64_t lanes, const LoopBody& body);

// Runs `body` on each index below `extent`, in vectors. The guard is false past the end.
Stmt vectorized(int64_t extent, int64_t lanes, const std::function<Stmt(const Expr& index, const Expr& guard)>& body);

// Takes the inputs and then the outputs, each as an array of one axis.
Kernel kernel_of(const std::vector<BufferRef>& inputs, const std::vector<BufferRef>& outputs, const Stmt& body,
                 const BuildOptions& options = {}, const std::vector<detail::Routine>& routines = {});

// This CPU, the oldest of its architecture, and AVX2 if that lies between.
std::vector<std::string> cpus_to_test();

// Tries the checked and the plain kernel for this CPU, and the plain one for each other, against the reference.
void expect_right(const std::function<Schedule(const Target&)>& schedule, const std::vector<Tensor>& arguments,
                  const Given& given = {});
void expect_right(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given = {});

}  // namespace taut::test
