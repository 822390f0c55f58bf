// Tutorial 2: where a stage is computed decides what it holds, and how much of it is computed twice.
#include <taut/taut.h>

#include <iostream>
#include <set>
using namespace taut;

int main() {
  Tensor image = placeholder({66, 66}, DType::i32, "image");
  auto across = [&](Expr y, Expr x) { return image(y, x) + image(y, x + 1) + image(y, x + 2); };
  Tensor rows = compute({66, 64}, across, "rows");
  auto down = [&](Expr y, Expr x) { return rows(y, x) + rows(y + 1, x) + rows(y + 2, x); };
  Tensor blur = compute({64, 64}, down, "blur");

  auto report = [&](const char* name, const Schedule& s) {
    StageExplanation cost = explain(s).stage(rows);
    std::cout << name << ": holds " << cost.held << ", computes " << cost.computed << '\n';
  };
  Schedule whole({blur});
  report("whole", whole);

  Schedule per_row({blur});
  per_row[rows].compute_at(per_row[blur], blur.axis(0));
  report("per row", per_row);

  Schedule sliding = per_row;
  sliding[rows].store_root();
  report("sliding", sliding);

  Schedule tiled({blur});
  auto [y_outer, x_outer, y_inner, x_inner] = tiled[blur].tile(blur.axis(0), blur.axis(1), 8, 32);
  tiled[blur].parallel(y_outer).vectorize(x_inner);
  tiled[rows].compute_at(tiled[blur], x_outer).vectorize(rows.axis(1));
  report("tiled", tiled);

  Array in({66, 66}, DType::i32);
  for (int k = 0; int& pixel : in.values<int>()) pixel = k++ % 251;
  std::set<std::vector<int>> results;
  for (const Schedule& s : {whole, per_row, sliding, tiled}) {
    Array out({64, 64}, DType::i32);
    build(s, {image, blur})(in, out);
    results.emplace(out.values<int>().begin(), out.values<int>().end());
  }
  return results.size() == 1 ? 0 : 1;
}
