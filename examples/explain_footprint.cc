// A tile that wraps round a row, held as slots and as a box. Give it a path to get the explanation as a page.
#include <taut/taut.h>

#include <fstream>
#include <iostream>
using namespace taut;

int main(int argc, char** argv) {
  Tensor a = placeholder({10, 20}, DType::f32, "A");
  Tensor p = compute({10, 20}, [&](Expr y, Expr x) { return a(y, x) + 1; }, "as_slots");
  Tensor q = compute({10, 20}, [&](Expr y, Expr x) { return a(y, x) * 2; }, "as_box");
  Tensor c = compute({10, 20}, [&](Expr y, Expr x) { return p(y, x) + q(y, x); }, "C");

  Schedule s({c});
  Axis tile = s[c].split(s[c].fuse({c.axis(0), c.axis(1)}), 12).first;
  s[p].compute_at(s[c], tile);
  s[q].compute_at(s[c], tile).keep_box();

  std::cout << explain(s) << verify_bounds(s);
  if (argc > 1 && !(std::ofstream(argv[1]) << explain_as_html(s)).flush()) {
    std::cerr << "cannot write " << argv[1] << '\n';
    return 1;
  }
  return verify_bounds(s).proved() ? 0 : 1;
}
