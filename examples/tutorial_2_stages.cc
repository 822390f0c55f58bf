// Tutorial 2: where a stage is computed decides what it holds, and how much of it is computed twice.
#include <taut/taut.h>

#include <iostream>
#include <set>
using namespace taut;

int main() {
  Tensor image = placeholder({66, 66}, DType::i32, "image");
  Tensor rows =
      compute({66, 64}, [&](Expr y, Expr x) { return image(y, x) + image(y, x + 1) + image(y, x + 2); }, "rows");
  Tensor blur = compute({64, 64}, [&](Expr y, Expr x) { return rows(y, x) + rows(y + 1, x) + rows(y + 2, x); }, "blur");

  Schedule whole({blur});  // All of `rows` first. This is the default.

  Schedule per_row({blur});  // Three rows at a time: little memory, but each row three times over.
  per_row[rows].compute_at(per_row[blur], blur.axis(0));

  Schedule sliding = per_row;  // The same, but the buffer outlives an iteration, so each row is computed once.
  sliding[rows].store_root();

  Schedule tiled({blur});  // Tiles are independent, so threads can share them.
  auto [y_outer, x_outer, y_inner, x_inner] = tiled[blur].tile(blur.axis(0), blur.axis(1), 8, 32);
  tiled[blur].parallel(y_outer).vectorize(x_inner);
  tiled[rows].compute_at(tiled[blur], x_outer).vectorize(rows.axis(1));

  Array in({66, 66}, DType::i32);
  for (int k = 0; int& pixel : in.values<int>()) pixel = k++ % 251;
  std::set<std::vector<int>> results;
  for (const Schedule& s : {whole, per_row, sliding, tiled}) {
    const StageExplanation cost = explain(s).stage(rows);
    std::cout << "rows at " << cost.computed_at << ": holds " << cost.held << ", computes " << cost.computed << '\n';
    Array out({64, 64}, DType::i32);
    build(s, {image, blur})(in, out);
    results.emplace(out.values<int>().begin(), out.values<int>().end());
  }
  return results.size() == 1 ? 0 : 1;
}
