// Prepares a gather for an accelerator that takes only i32 indices. The wrap of negative indices goes, because
// argmax gives none.
#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <sstream>
using namespace taut;

int main() {
  Tensor scores = placeholder({16, 1, 37, 37}, DType::f32, "scores");
  Tensor table = placeholder({16, 1, 1369}, DType::f32, "table");
  Tensor best = op::argmax(op::batch_flatten(scores), 1, {.keep_dims = true, .index_type = DType::i32});
  Tensor index = op::cast(best, DType::i64);
  Tensor wrapped = op::where(op::less(index, 0), op::add(index, 1369), index);
  Tensor before = op::gather_elements(op::squeeze(table, {1}), wrapped, 1);

  auto [low, high] = graph::value_range(index);
  std::cout << graph::to_string({before}) << "\nThe index lies from " << low << " to " << high << ".\n\n";

  Tensor after = graph::narrow_indices(graph::simplify_indices({before}))[0];
  std::ostringstream loops;
  loops << lower(Schedule({after}), {scores, table, after});
  std::cout << graph::to_string({after}) << '\n' << loops.str();

  Array score_values(scores.shape(), DType::f32), table_values(table.shape(), DType::f32);
  std::span<float> all = score_values.values<float>();
  std::ranges::generate(all, std::minstd_rand());
  std::ranges::fill(all.first(1369), NAN);
  std::ranges::fill(all.last(1369), -INFINITY);
  std::iota(table_values.values<float>().begin(), table_values.values<float>().end(), 0.0F);
  Array old_picks({16, 1}, DType::f32), new_picks({16, 1}, DType::f32);
  build(Schedule({before, after}), {scores, table, before, after})(score_values, table_values, old_picks, new_picks);

  pattern::Pattern unwanted = pattern::is_op("less") | pattern::is_op("add") | pattern::is_op("where") |
                              pattern::wildcard().has_dtype(DType::i64);
  const bool right = graph::find_all({after}, unwanted).empty() && loops.str().find("check(") == std::string::npos &&
                     std::ranges::equal(old_picks.values<float>(), new_picks.values<float>());
  std::cout << (right ? "No wrap, no i64 tensor, no check, and the same results.\n" : "The passes went WRONG.\n");
  return right ? 0 : 1;
}
