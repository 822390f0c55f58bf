// The operators of release 0.2 that sample images and transform signals.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor line = constant(array<float>({2}, {4, 8}));
  const op::ResampleOptions sampling{
      .interpolation = op::Interpolation::linear, .cubic_slope = -0.5, .widening = 1, .exclude_outside = false};
  expect(holds(op::resample(line, constant(array<float>({2}, {0.25, 3})), 0, sampling), {5, 8}));
  const op::ResizeOptions resizing{
      .interpolation = op::Interpolation::cubic, .align_corners = true, .antialias = false, .cubic_slope = -0.5};
  expect(holds(op::resize(line, {3}, resizing), {4, 6, 8}));

  const Tensor image = op::reshape(line, {1, 1, 2});
  const Tensor point = op::full({1, 1, 1}, 0.75, DType::f32);
  for (const auto units : {op::GridUnits::edges, op::GridUnits::centers, op::GridUnits::elements}) {
    for (const auto border : {op::GridBorder::zeros, op::GridBorder::edge, op::GridBorder::reflect}) {
      const op::GridSampleOptions options{
          .interpolation = op::Interpolation::nearest, .units = units, .border = border};
      expect(holds(op::grid_sample(image, point, options), {8}));
    }
  }

  expect(holds(op::dft(op::reshape(line, {2, 1}), 0, op::DftOptions{.inverse = true}), {6, 0, -2, 0}));
}
