// Planar RGB from a camera's Bayer mosaic of 12-bit samples. The input has a border of four pixels.
//
//   g r      A missing green is the mean of the two neighbours that differ less. A missing red or blue is the mean of
//   b g      two neighbours too, and then follows the curvature of green between them.
#pragma once

#include <taut/taut.h>

#include <array>

namespace taut::kernels {

struct Demosaic {
  // A pixel of the 2 x 2 cell that repeats, or of a cell nearby.
  struct Site {
    int y, x;
    Site operator+(Site step) const { return {y + step.y, x + step.x}; }
    Site operator-(Site step) const { return {y - step.y, x - step.x}; }
  };
  static constexpr Site across{0, 1}, down{1, 0}, falling{1, 1}, rising{-1, 1};
  static constexpr Site red{0, 1}, blue{1, 0};

  explicit Demosaic(int64_t height = 1536, int64_t width = 2560)
      : input(placeholder({height + 8, width + 8}, DType::u16, "input")) {
    const auto deal = [&](Expr y, Expr x) {
      const auto at = [&](int row, int column) { return cast(DType::i16, input((2 * y) + row, (2 * x) + column)); };
      return Tuple{at(0, 0), at(0, 1), at(1, 0), at(1, 1)};
    };
    samples = compute_tuple({(height / 2) + 4, (width / 2) + 4}, deal, "samples");

    const auto guess_greens = [&](Expr y, Expr x) {
      const auto guess = [&](Site site) {
        const auto at = [&](Site other) { return sample(y + 1, x + 1, other); };
        const auto change = [&](Site step) { return abs(at(site - step) - at(site + step)); };
        const auto along = [&](Site step) { return mean(at(site - step), at(site + step)); };
        return select(change(across) < change(down), along(across), along(down));
      };
      return Tuple{guess(red), guess(blue)};
    };
    greens = compute_tuple({(height / 2) + 2, (width / 2) + 2}, guess_greens, "greens");

    const auto interleave = [&](Expr c, Expr y, Expr x) {
      const auto at = [&](Site site) {
        return select(c == 0, colour(y / 2, x / 2, site, red),
                      select(c == 1, green(y / 2, x / 2, site), colour(y / 2, x / 2, site, blue)));
      };
      const auto in_row = [&](int row) { return select(x % 2 == 0, at({row, 0}), at({row, 1})); };
      return cast(DType::u16, max(select(y % 2 == 0, in_row(0), in_row(1)), 0));
    };
    output = compute({3, height, width}, interleave, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // The lanes run across cells, and unrolling the rest settles every choice of a site. The planes are written one after
  // another, since a CPU can stream only a few rows at once.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::u16);
    Schedule s({output});
    const Axis channel = output.axis(0);
    const auto [cell_y, cell_x, row, column] = s[output].tile(output.axis(1), output.axis(2), 2, 2);
    const auto [strip, line] = s[output].split(cell_y, 12);
    const auto [step, lane] = s[output].split(cell_x, lanes);
    s[output].reorder({strip, line, channel, step, row, column, lane});
    s[output].parallel(strip).unroll(channel).unroll(row).unroll(column).vectorize(lane).stream_stores();
    for (const Tensor& t : {samples[0], greens[0]}) {
      s[t].compute_at(s[output], strip).keep_box().storage_align(t.axis(0), lanes, 0);
      s[t].vectorize(s[t].split(t.axis(1), lanes, {.tail = Tail::shift}).second);
    }
    s[samples[0]].prefetch(input, s[samples[0]].loops()[1], 16);
    return s;
  }

  // Of unsigned numbers, this is one instruction.
  static Expr mean(const Expr& a, const Expr& b) {
    return cast(DType::i16, (widening_add(cast(DType::u16, a), cast(DType::u16, b)) + 1) >> 1);
  }

  // Of a cell of the input.
  Expr sample(const Expr& y, const Expr& x, Site site) const {
    return samples[(2 * (site.y & 1)) + (site.x & 1)](y + (site.y >> 1), x + (site.x >> 1));
  }

  // These two take a cell of the output.
  Expr green(const Expr& y, const Expr& x, Site site) const {
    const bool is_sampled = (site.y + site.x) % 2 == 0;
    return is_sampled ? sample(y + 2, x + 2, site) : greens[site.y & 1](y + 1 + (site.y >> 1), x + 1 + (site.x >> 1));
  }

  // Red or blue, which is sampled at `home`.
  Expr colour(const Expr& y, const Expr& x, Site site, Site home) const {
    const auto at = [&](Site other) { return sample(y + 2, x + 2, other); };
    const auto change = [&](Site step) { return abs(at(site - step) - at(site + step)); };
    const auto along = [&](Site step) {
      const Expr curvature = green(y, x, site) - mean(green(y, x, site - step), green(y, x, site + step));
      return mean(at(site - step), at(site + step)) + curvature;
    };
    if (site.y == home.y) return site.x == home.x ? at(site) : along(across);
    if (site.x == home.x) return along(down);
    return select(change(falling) < change(rising), along(falling), along(rising));
  }

  Tensor input, output;
  std::vector<Tensor> samples, greens;
};

}  // namespace taut::kernels
