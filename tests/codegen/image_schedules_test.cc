// The hand schedules of the image pipelines are right on every target, at sizes that leave tails.
#include <random>

#include "bench/kernels/bilateral_grid.h"
#include "bench/kernels/demosaic.h"
#include "bench/kernels/equalize.h"
#include "bench/kernels/harris.h"
#include "bench/kernels/iir_blur.h"
#include "bench/kernels/local_laplacian.h"
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using namespace kernels;

// Each pixel is between black and white.
template <class Pixel>
Given noise_for(const Tensor& input, Pixel white) {
  const Array picture(input.shape(), input.dtype());
  std::mt19937 random;
  for (Pixel& pixel : picture.values<Pixel>()) pixel = static_cast<Pixel>(white * (random() % 1025) / 1024);
  return {.inputs = {{input, picture}}};
}

template <class Definition, class Pixel>
void expect_right_on_noise(const Definition& kernel, Pixel white) {
  const auto schedule = [&](const Target& target) { return kernel.schedule(target); };
  expect_right(schedule, kernel.arguments(), noise_for(kernel.input, white));
}

TEST(ImageSchedules, IirBlurIsRight) { expect_right_on_noise(IirBlur(19, 37), 1.0F); }
TEST(ImageSchedules, EqualizeIsRight) { expect_right_on_noise(Equalize(67, 70), uint8_t{255}); }
TEST(ImageSchedules, BilateralGridIsRight) { expect_right_on_noise(BilateralGrid(19, 21), 1.0F); }
TEST(ImageSchedules, DemosaicIsRight) { expect_right_on_noise(Demosaic(68, 70), uint16_t{4095}); }
TEST(ImageSchedules, HarrisIsRight) { expect_right_on_noise(Harris(199, 13), 1.0F); }

// The last bit of exp may move a truncated pixel by one.
TEST(ImageSchedules, LocalLaplacianIsRight) {
  const LocalLaplacian filter(7, 37, 3);
  const Given given = noise_for(filter.input, uint16_t{65535});
  const auto is_right = ::testing::Pointwise(::testing::DoubleNear(1), numbers_of(reference_of(filter.output, given)));
  EXPECT_THAT(result_of(filter.schedule(find_target()), filter.arguments(), given, {.checked = true}), is_right);
  for (const std::string& cpu : cpus_to_test()) {
    EXPECT_THAT(result_of(filter.schedule(find_target(cpu)), filter.arguments(), given, {.cpu = cpu}), is_right) << cpu;
  }
}

}  // namespace
}  // namespace taut::test
