// The fuzzer draws all that a program can contain. Whatever is added to Taut fails here until the fuzzer draws it too.
#include <gtest/gtest.h>

#include <set>

#include "runtime/exhaustive.h"
#include "schedule/stage_data.h"
#include "schedule/trace.h"
#include "tests/fuzz/program.h"
#include "tests/support/dependencies.h"

namespace taut::fuzz {
namespace {

using detail::enumerators;
using detail::Op;

struct Drawn {
  std::set<Op> ops;
  std::set<DType> types;
  std::set<detail::LoopKind> loop_kinds;
  std::set<size_t> formula_kinds;
  std::set<detail::Primitive> primitives;

  void add(const RandomProgram& program) {
    const test::Dependencies graph = test::dependencies_of(program.outputs);
    for (const Expr& e : graph.nodes) ops.insert(e->op);
    for (const auto& definition : graph.definitions) {
      types.insert(definition->types.begin(), definition->types.end());
      formula_kinds.insert(definition->formula.body.index());
      if (definition->formula.is<detail::Formula::Reduction>()) ops.insert(Op::reduce);  // `compute` has unpacked it.
    }
    for (const auto& instruction : program.schedule->instructions) primitives.insert(instruction->primitive);
    for (const auto& [definition, stage] : program.schedule->stages) {
      for (const detail::Leaf& loop : stage.leaves) loop_kinds.insert(loop.kind);
    }
  }
};

TEST(Fuzzer, DrawsEveryOperationTypeLoopAndFormula) {
  Drawn drawn;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Recipe recipe = seed % 20 == 0 ? random_recipe_for_gpu(seed) : random_recipe(seed);
    drawn.add(generate(recipe));
  }

  const std::set made_by_the_compiler{Op::load, Op::fma};  // From reads, and from sums of products.
  for (const Op op : enumerators<Op>(detail::op_traits)) {
    EXPECT_TRUE(drawn.ops.contains(op) || made_by_the_compiler.contains(op))
        << "draw " << op_name(op) << " in tests/fuzz/body.h";
  }
  for (const DType type : enumerators<DType>(detail::type_traits)) {
    EXPECT_TRUE(drawn.types.contains(type)) << "draw " << type << " in any_type, in tests/fuzz/graph.cc";
  }
  for (const detail::LoopKind kind : enumerators<detail::LoopKind>(detail::loop_traits)) {
    EXPECT_TRUE(drawn.loop_kinds.contains(kind)) << "draw " << kind_name(kind) << " in tests/fuzz/loop_directives.cc";
  }
  for (const detail::Primitive primitive : enumerators<detail::Primitive>(detail::primitive_traits)) {
    EXPECT_TRUE(drawn.primitives.contains(primitive))
        << "draw " << primitive_traits(primitive).name << " in tests/fuzz/directives.cc";
  }
  EXPECT_EQ(drawn.formula_kinds.size(), std::variant_size_v<decltype(detail::Formula::body)>)
      << "draw each kind of Formula in tests/fuzz/graph.cc";
}

}  // namespace
}  // namespace taut::fuzz
