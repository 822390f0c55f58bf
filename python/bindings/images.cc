// The operators of taut.op that sample images and transform signals.
#include <taut/ops_images.h>

#include "python/bindings/bindings.h"

namespace taut::python {

void bind_image_operators(nb::module_& m) {
  using namespace op;
  nb::enum_<Interpolation>(m, "Interpolation", "How a value between elements is found.")
      .value("nearest", Interpolation::nearest, "From one element. Of two that are equally near, the even one.")
      .value("linear", Interpolation::linear, "From two along each axis.")
      .value("cubic", Interpolation::cubic, "From four along each axis, by Keys's cubic convolution.");
  keywords<ResampleOptions>(
      Option{"interpolation", &ResampleOptions::interpolation}, Option{"cubic_slope", &ResampleOptions::cubic_slope},
      Option{"widening", &ResampleOptions::widening}, Option{"exclude_outside", &ResampleOptions::exclude_outside})
      .def(m, "resample", resample, "x"_a, "positions"_a, "axis"_a,
           "out[a, i, b] = x[a, positions[i], b], where the positions are floats.");
  keywords<ResizeOptions>(
      Option{"interpolation", &ResizeOptions::interpolation}, Option{"align_corners", &ResizeOptions::align_corners},
      Option{"antialias", &ResizeOptions::antialias}, Option{"cubic_slope", &ResizeOptions::cubic_slope})
      .def(m, "resize", resize, "x"_a, "shape"_a, "Stretches x to a shape of the same rank.");

  nb::enum_<GridUnits>(m, "GridUnits", "What the coordinates of a grid mean.")
      .value("edges", GridUnits::edges, "-1 and 1 are the outer edges of the first and the last element.")
      .value("centers", GridUnits::centers, "-1 and 1 are their centres.")
      .value("elements", GridUnits::elements, "Element k is at k.");
  nb::enum_<GridBorder>(m, "GridBorder", "What lies outside a sampled image.")
      .value("zeros", GridBorder::zeros)
      .value("edge", GridBorder::edge)
      .value("reflect", GridBorder::reflect);
  keywords<GridSampleOptions>(Option{"interpolation", &GridSampleOptions::interpolation},
                              Option{"units", &GridSampleOptions::units}, Option{"border", &GridSampleOptions::border})
      .def(m, "grid_sample", grid_sample, "x"_a, "grid"_a,
           "out[n, c, i...] = x[n, c, point], where grid[n, i...] lists the point's coordinates, last axis first.");

  keywords<DftOptions>(Option{"inverse", &DftOptions::inverse})
      .def(
          m, "dft", dft, "x"_a, "axis"_a = -2,
          "The discrete Fourier transform. The last axis holds the real part, and the imaginary part if there is one.");
}

}  // namespace taut::python
