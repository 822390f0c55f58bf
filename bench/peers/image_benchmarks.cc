// The image pipelines, each against Halide's version of it.
#include <cmath>
#include <random>

#include "bench/kernels/bilateral_grid.h"
#include "bench/kernels/demosaic.h"
#include "bench/kernels/equalize.h"
#include "bench/kernels/harris.h"
#include "bench/kernels/iir_blur.h"
#include "bench/kernels/local_laplacian.h"
#include "bench/peers/benchmarks.h"
#include "bench/peers/by_taut.h"

namespace peers {
namespace {

using namespace taut;
using namespace taut::kernels;

// Histograms and tables run at another speed on pure noise. So this has slopes and edges, and a little noise on top.
template <class Pixel>
void paint(const Array& picture, float white) {
  std::mt19937 random;
  std::uniform_real_distribution<float> noise(0, 0.1F);
  const int64_t width = picture.shape().back(), height = picture.shape().rbegin()[1];
  int64_t at = 0;
  for (Pixel& pixel : picture.values<Pixel>()) {
    const int64_t x = at % width, y = at / width % height, channel = at / width / height;
    const float slope = 0.25F * std::sin(0.011F * static_cast<float>(x)) * std::sin(0.007F * static_cast<float>(y));
    const float patch = 0.15F * static_cast<float>(((x / 97) + (y / 61) + channel) % 3);
    pixel = static_cast<Pixel>(white * (0.3F + slope + patch + noise(random)));
    ++at;
  }
}

template <class Definition, class Pixel>
Benchmark pipeline(const std::string& name, Run (*by_halide)(const Arrays&), Pixel white, double tolerance) {
  return {.name = "Image: " + name,
          .arguments = Definition().arguments(),
          .contenders = {by_taut("Taut", &Definition::schedule), {"Halide", Contender::Kind::compiler, by_halide}},
          .goals = {{"Taut", {"Halide"}, 1}},
          .fill = [white](const Arrays& arrays) { paint<Pixel>(arrays[0], white); },
          .tolerance = tolerance};
}

}  // namespace

// Integer arithmetic must agree exactly, and floats to their last bits, but for two cases. The local Laplacian
// truncates a float, whose last bit may then move it by one. Harris's measure is a difference of products of up to
// 1e-3.
std::vector<Benchmark> image_benchmarks() {
  std::vector<Benchmark> all{pipeline<IirBlur>("IIR blur", halide::iir_blur, 1.0F, 0),
                             pipeline<Equalize>("equalisation", halide::equalize, uint8_t{255}, 0),
                             pipeline<BilateralGrid>("bilateral grid", halide::bilateral_grid, 1.0F, 0),
                             pipeline<LocalLaplacian>("local Laplacian", halide::local_laplacian, uint16_t{65535}, 1),
                             pipeline<Demosaic>("demosaic", halide::demosaic, uint16_t{4095}, 0),
                             pipeline<Harris>("Harris corners", halide::harris, 1.0F, 1e-9)};
  for (Benchmark& one : all) one.suite = {.name = "The image pipelines", .size = all.size(), .limit = 0.85};
  return all;
}

std::vector<Benchmark> tuned_image_benchmarks(double seconds) {
  halide::leave_images_to_adams2019();
  std::vector<Benchmark> all = image_benchmarks();
  for (Benchmark& one : all) {
    const auto tuned = [seconds, arguments = one.arguments](const Arrays& arrays) -> Run {
      Schedule s({arguments.back()});
      tune(s, arguments, {arrays.begin(), arrays.end() - 1}, {.seconds = seconds, .threads = 1, .cached = false});
      return [arrays, kernel = build(s, arguments, {.threads = 1})] { kernel.run(arrays); };
    };
    one.name = "Tuned" + one.name.substr(one.name.find(':'));
    one.contenders = {{"Taut", Contender::Kind::search, tuned},
                      {"Adams2019", Contender::Kind::search, one.contenders[1].prepare}};
    one.goals = {{"Taut", {"Adams2019"}, 1 / 1.1}};
    one.suite.reset();
  }
  return all;
}

}  // namespace peers
