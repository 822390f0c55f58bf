#include <taut/taut.h>
using namespace taut;
const Tensor a = placeholder({1024}, DType::f32), b = compute({1024}, [](Expr i) { return a(i) + 1; });
const Array in({1024}, DType::f32), out({1024}, DType::f32);
int main() { return build(Schedule({b}), {a, b})(in, out), out.values<float>()[1023] == 1 ? 0 : 1; }
