#include "tests/codegen/programs.h"

#include "codegen/build.h"
#include "lower/program.h"

namespace taut::test {
namespace {

using detail::LoopKind;

Expr as_index(const Expr& number) { return number.as_int() ? detail::integer(*number.as_int()) : number; }

Stmt loop(LoopKind kind, const Expr& extent, const LoopBody& body) {
  const Expr variable = detail::new_variable("i");
  return detail::For{variable, detail::integer(0), as_index(extent), kind, body(variable)};
}

}  // namespace

BufferRef buffer(DType type, int64_t elements, const std::string& name) {
  return detail::new_buffer(name, type, detail::integer(elements));
}

Expr at(const BufferRef& buffer, const Expr& offset, const Expr& guard) {
  return detail::load(buffer, as_index(offset), guard);
}

Stmt serial_loop(const Expr& extent, const LoopBody& body) { return loop(LoopKind::serial, extent, body); }
Stmt parallel_loop(const Expr& extent, const LoopBody& body) { return loop(LoopKind::parallel, extent, body); }
Stmt vector_loop(int64_t lanes, const LoopBody& body) { return loop(LoopKind::vectorized, lanes, body); }

Stmt vectorized(int64_t extent, int64_t lanes, const std::function<Stmt(const Expr&, const Expr&)>& body) {
  using detail::integer, detail::make, detail::Op;
  return serial_loop((extent + lanes - 1) / lanes, [&](const Expr& tile) {
    return vector_loop(lanes, [&](const Expr& lane) {
      const Expr index = make(Op::add, {make(Op::mul, {tile, integer(lanes)}), lane});
      return body(index, extent % lanes == 0 ? detail::boolean(true) : index < extent);
    });
  });
}

Kernel kernel_of(const std::vector<BufferRef>& inputs, const std::vector<BufferRef>& outputs, const Stmt& body,
                 const BuildOptions& options, const std::vector<detail::Routine>& routines) {
  auto program = std::make_shared<detail::LoopProgram>(
      detail::LoopProgram{.target = find_target(options.cpu), .is_checked = options.checked});
  if (options.strict_floats) program->target.instructions.fma = false;
  for (const BufferRef& input : inputs) program->parameters.push_back({input, {input->elements}, "(n)", false});
  for (const BufferRef& output : outputs) program->parameters.push_back({output, {output->elements}, "(n)", true});
  program->stages = {{"first", {}, false}, {"second", {}, false}};
  program->routines = routines;
  program->body = body;
  detail::outline_units(*program, {});
  return detail::compile(Program(program));
}

std::vector<std::string> cpus_to_test() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return {"", "x86-64-v3", "x86-64"};
  return {"", "x86-64"};
#else
  return {"", "generic"};
#endif
}

void expect_right(const std::function<Schedule(const Target&)>& schedule, const std::vector<Tensor>& arguments,
                  const Given& given) {
  EXPECT_TRUE(matches_reference(schedule(find_target()), arguments, given));
  const Array expected = reference_of(arguments.back(), given);
  for (const std::string& cpu : cpus_to_test()) {
    if (cpu.empty()) continue;
    const std::vector<double> result = result_of(schedule(find_target(cpu)), arguments, given, {.cpu = cpu});
    const Array actual = array_of(expected.dtype(), expected.shape(), result);
    EXPECT_EQ(first_difference(actual, expected, given.tolerance), std::nullopt) << cpu;
  }
}

void expect_right(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given) {
  expect_right([&](const Target& /*target*/) { return s; }, arguments, given);
}

}  // namespace taut::test
