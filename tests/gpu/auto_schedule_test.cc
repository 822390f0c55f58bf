// The automatic schedule for a GPU. tests/fuzz tries it on random graphs.
#include "tests/gpu/products.h"

namespace taut::test {
namespace {

using enum DType;

Schedule scheduled_for_gpu(const Tensor& output) {
  Schedule s({output});
  auto_schedule(s, {.device = Device::cuda});
  return s;
}

Tensor embedding_bag(const Tensor& table, const Tensor& indices) {
  return op::reduce_sum(op::gather(table, indices), {1});
}

TEST(GpuAutoSchedule, EachRuleGivesTheReferencesValues) {
  const auto expect_right = [](const Tensor& output, const char* sign, const Given& given = {}) {
    const Schedule s = scheduled_for_gpu(output);
    std::vector<Tensor> arguments;
    std::ranges::copy_if(s.tensors(), std::back_inserter(arguments),
                         [](const Tensor& t) { return operation_of(t).name == "placeholder"; });
    arguments.push_back(output);
    EXPECT_TRUE(matches_reference_on_gpu(s, arguments, given)) << s.trace().as_cpp();
    EXPECT_THAT(gpu_loops_of(s, arguments), HasSubstr(sign));
  };
  const Expr n = size_var("n");
  const Tensor x = placeholder({45, 70}, f32), open = placeholder({n, 70}, f32), w = placeholder({33, 70}, f32);
  expect_right(op::transpose(x, {1, 0}), "shared f32");
  expect_right(op::reduce_max(x, {1}), "shuffle_down");
  expect_right(op::reduce_sum(placeholder({70'000}, i32)), "partial");
  expect_right(op::cumsum(placeholder({2, 300}, i32), 1), "carries");
  expect_right(op::softmax(x, 1), "local f32 softmax.exp[", {.tolerance = 1e-6});
  expect_right(op::softmax(placeholder({3, n}, f32), 1), "shuffle_down", {.sizes = {{n, 50}}, .tolerance = 1e-6});
  expect_right(op::relu(op::matmul(open, op::transpose(w, {1, 0}))), "local f32 matmul[", {.sizes = {{n, 37}}});
  expect_right(op::conv(placeholder({1, 9, 9, 11}, f32), placeholder({20, 9, 3, 3}, f32), {.strides = {2, 1}}),
               "early ");
  expect_right(op::widening_matmul(placeholder({70, 160}, i8), placeholder({160, 20}, i8)), "multiply_i8");
  for (const DType half : {f16, bf16}) {
    const Tensor a = placeholder({2, 64, 80}, half), b = placeholder({80, 72}, half);
    expect_right(graph::optimize({op::matmul(a, b)}, {.device = Device::cuda})[0], "load_transposed_matrices");
  }
}

TEST(GpuAutoSchedule, TheBenchmarksLoadWholeSectorsWithoutBankConflicts) {
  const Tensor x = placeholder({4096, 4096}, f32), row = placeholder({4096}, f32);
  const Tensor a = placeholder({4096, 4096}, bf16), b = placeholder({4096, 4096}, bf16);
  for (const Tensor& output :
       {op::reshape(placeholder({1, 16, 16000, 21}, f16), {1, 256000, 21}), op::transpose(x, {1, 0}), op::softmax(x, 1),
        op::layer_norm(x, row, row), embedding_bag(placeholder({100'000, 128}, f32), placeholder({4096, 32}, i64)),
        op::matmul(x, placeholder({4096, 4096}, f32)), op::matmul(a, b)}) {
    const Tensor optimized = graph::optimize({output}, {.device = Device::cuda})[0];
    int launches = 0;
    for (const StageExplanation& stage : explain(scheduled_for_gpu(optimized), {.work_limit = 1000}).stages) {
      if (!stage.accesses) continue;
      ++launches;
      EXPECT_GT(stage.accesses->loaded_sectors, 0) << output.name();
      EXPECT_EQ(stage.accesses->loaded_sectors, stage.accesses->least_loaded_sectors) << output.name();
      EXPECT_EQ(stage.accesses->bank_conflicts, 0) << output.name();
    }
    EXPECT_EQ(launches, 1) << output.name();
  }
}

}  // namespace
}  // namespace taut::test
