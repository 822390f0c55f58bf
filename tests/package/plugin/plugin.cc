// A plug-in whose kernels call the maths library, and on an old CPU the compiler's helpers too.
#include <taut/taut.h>

#include <cmath>
#include <cstdio>
#include <functional>
#include <vector>

namespace {

using namespace taut;

#ifdef __x86_64__
constexpr const char* oldest_cpu = "x86-64";
#else
constexpr const char* oldest_cpu = "generic";
#endif

struct Function {
  const char* name;
  std::function<Expr(Expr)> in_taut;
  double (*in_c)(double);
};

// The inputs are multiples of 1/4, which every type holds exactly.
bool is_right(const Function& function, DType type, double tolerance, const char* cpu) {
  constexpr int64_t count = 9;
  const Tensor x = placeholder({count}, DType::f64, "x");
  const Tensor y = compute({count}, [&](Expr i) { return cast(DType::f64, function.in_taut(cast(type, x(i)))); });
  const Schedule s({y});
  const auto [outer, lanes] = s[y].split(y.axis(0), 4);
  s[y].parallel(outer).vectorize(lanes);

  const Array in({count}, DType::f64), out({count}, DType::f64);
  for (int64_t i = 0; i < count; ++i) in.values<double>()[i] = 0.25 * static_cast<double>(i + 1);
  build(s, {x, y}, {.cpu = cpu})(in, out);
  for (int64_t i = 0; i < count; ++i) {
    const double error = std::abs(out.values<double>()[i] - function.in_c(in.values<double>()[i]));
    if (!(error <= tolerance)) return false;
  }
  return true;
}

}  // namespace

extern "C" int count_faults() {
  const std::vector<Function> functions{
      {"sin + cos", [](Expr x) { return sin(x) + cos(x); }, [](double x) { return std::sin(x) + std::cos(x); }},
      {"pow", [](Expr x) { return pow(x, x); }, [](double x) { return std::pow(x, x); }},
      {"exp * log", [](Expr x) { return exp(x) * log(x); }, [](double x) { return std::exp(x) * std::log(x); }},
      {"tanh + erf", [](Expr x) { return tanh(x) + erf(x); }, [](double x) { return std::tanh(x) + std::erf(x); }},
      {"roundings", [](Expr x) { return floor(x) + ceil(x) + round(x); },
       [](double x) { return std::floor(x) + std::ceil(x) + std::nearbyint(x); }},
  };
  int faults = 0;
  for (const char* cpu : {"", oldest_cpu}) {
    for (const auto& [type, tolerance] :
         {std::pair{DType::f64, 1e-12}, {DType::f32, 1e-5}, {DType::f16, 2e-2}, {DType::bf16, 1e-1}}) {
      for (const Function& function : functions) {
        try {
          if (is_right(function, type, tolerance, cpu)) continue;
        } catch (const Error& error) {
          std::puts(error.what());
        }
        std::printf("%s fails in %d bytes on the CPU \"%s\"\n", function.name, byte_size(type), cpu);
        ++faults;
      }
    }
  }
  return faults;
}
