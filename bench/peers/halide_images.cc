// The image pipelines in Halide. Each has the algorithm of its namesake in bench/kernels, and the fastest schedule that
// we found for it. The autoscheduler Adams2019 can take its place.
#include <malloc.h>

#include "bench/peers/halide_arguments.h"

namespace peers::halide {
namespace {

using namespace Halide;

const Var x("x"), y("y"), z("z"), c("c"), k("k"), xo("xo"), yo("yo"), xi("xi"), yi("yi"), strip("strip");

// Halide allocates in each call. Like Taut, it should get the same pages again, and not fault new ones in.
Run compile_keeping_memory(const Arguments& in, const Func& output) {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  return in.compile(output);
}

bool is_automatic = false;

// With its usual beam, it takes many minutes over a long pipeline.
enum class Beam : uint8_t { usual = 32, greedy = 1 };

Run compile_by_adams(const Arguments& in, const Func& output, Beam beam = Beam::usual) {
  load_plugin(PEERS_ADAMS2019);
  in.give_estimates(output);
  const std::string beam_size = std::to_string(static_cast<int>(beam));
  Pipeline(output).apply_autoscheduler(host(), {"Adams2019", {{"parallelism", "1"}, {"beam_size", beam_size}}});
  return compile_keeping_memory(in, output);
}

Expr mix(const Expr& a, const Expr& b, const Expr& share) { return a + (share * (b - a)); }

// Blurs down the columns and up again, in place.
Func sweep_twice(const Func& source, const RDom& r) {
  constexpr float alpha = 0.1F;
  const Expr last = r.x.extent() - 1, up = last - r;
  Func blur;
  blur(x, y, c) = undef<float>();
  const Expr above = blur(x, max(likely(r - 1), 0), c);
  blur(x, r, c) = select(r == 0, source(x, r, c), likely(((1 - alpha) * above) + (alpha * source(x, r, c))));
  blur(x, up, c) = ((1 - alpha) * blur(x, min(likely(up + 1), last), c)) + (alpha * blur(x, up, c));
  return blur;
}

// Of the local Laplacian's pyramids.
struct Level {
  int width = 0, height = 0;
  Func gray, copies, details, tone, nearest, result, flat_gray, flat_copies, tall_copies, tall_result;
};
constexpr int tones = 8;

using Line = std::function<Expr(const Expr& place)>;

Expr halved(const Var& i, int extent, const Line& at) {
  const auto tap = [&](int offset) { return at(clamp(likely((2 * i) + offset), 0, extent - 1)); };
  return (tap(-1) + tap(2) + (3 * (tap(0) + tap(1)))) * 0.125F;
}

Expr doubled(const Var& i, int extent, const Line& at) {
  const auto tap = [&](int offset) { return at(clamp(likely((i + offset) / 2), 0, extent - 1)); };
  return mix(tap(-1), tap(1), select(i % 2 == 0, 0.75F, 0.25F));
}

void define_smaller(Level& level, const Level& finer) {
  level.width = (finer.width + 1) / 2;
  level.height = (finer.height + 1) / 2;
  level.flat_gray(x, y) = halved(y, finer.height, [&](const Expr& i) { return finer.gray(x, i); });
  level.gray(x, y) = halved(x, finer.width, [&](const Expr& i) { return level.flat_gray(i, y); });
  level.flat_copies(k, x, y) = halved(y, finer.height, [&](const Expr& i) { return finer.copies(k, x, i); });
  level.copies(k, x, y) = halved(x, finer.width, [&](const Expr& i) { return level.flat_copies(k, i, y); });
}

// The coarsest level has no `coarser`.
void define_result(Level& level, const Level* coarser) {
  Expr blurred_copy = 0.0F, blurred_result = 0.0F;
  if (coarser != nullptr) {
    level.tall_copies(k, x, y) = doubled(y, coarser->height, [&](const Expr& i) { return coarser->copies(k, x, i); });
    level.tall_result(x, y) = doubled(y, coarser->height, [&](const Expr& i) { return coarser->result(x, i); });
    blurred_copy = doubled(x, coarser->width, [&](const Expr& i) { return level.tall_copies(k, i, y); });
    blurred_result = doubled(x, coarser->width, [&](const Expr& i) { return level.tall_result(i, y); });
  }
  level.details(k, x, y) = level.copies(k, x, y) - blurred_copy;
  const Expr place = level.gray(x, y) * (tones - 1);
  level.tone(x, y) = clamp(cast<int>(place), 0, tones - 2);
  level.nearest(k, x, y) = level.details(unsafe_promise_clamped(level.tone(x, y), 0, tones - 2) + k, x, y);
  level.result(x, y) = mix(level.nearest(0, x, y), level.nearest(1, x, y), place - level.tone(x, y)) + blurred_result;
}

// A pixel of a Bayer mosaic's cell, or of a cell nearby.
struct Site {
  int y, x;
  Site operator+(Site step) const { return {y + step.y, x + step.x}; }
  Site operator-(Site step) const { return {y - step.y, x - step.x}; }
};

}  // namespace

void leave_images_to_adams2019() { is_automatic = true; }

// The rows are blurred in strips, on the way down. Unrolling keeps the last pixel of a sweep in its register.
Run iir_blur(const Arrays& arrays) {
  const Arguments in(arrays);
  const RDom column(0, in.extent(0, 0)), row(0, in.extent(0, 1));
  Func pixels, turned, rows;
  pixels(x, y, c) = in[0](x, y, c);
  turned(x, y, c) = pixels(y, x, c);
  Func across = sweep_twice(turned, column);
  rows(x, y, c) = across(y, x, c);
  Func output = sweep_twice(rows, row);
  if (is_automatic) return compile_by_adams(in, output);

  const RVar ro("ro"), ri("ri");
  output.update(0).split(row, ro, ri, lanes()).split(x, xo, xi, 2 * lanes());
  output.update(0).reorder(xi, ri, xo, ro).vectorize(xi).unroll(ri);
  output.update(1).reorder(x, row).vectorize(x, 2 * lanes());
  for (const int pass : {0, 1}) share(output.update(pass), c);
  across.compute_at(output, ro).update(0).split(column, ro, ri, lanes()).reorder(x, ri, ro).vectorize(x).unroll(ri);
  across.update(1).reorder(x, column).vectorize(x).unroll(column, 8);
  const auto transpose = [](Func result, Func source) {
    result.tile(x, y, xo, yo, xi, yi, lanes(), lanes()).vectorize(xi).unroll(yi);
    source.compute_at(result, xo).vectorize(x).unroll(y);
  };
  transpose(turned.compute_at(across, ro), pixels);
  transpose(rows.compute_at(output, xo), across.in(rows));
  return compile_keeping_memory(in, output);
}

Run equalize(const Arrays& arrays) {
  const Arguments in(arrays);
  const int width = in.extent(0, 0), height = in.extent(0, 1);
  const RDom column(0, width), row(0, 64), band(0, height / 64), level(1, 255);
  Func luma, row_counts, bands, counts, below, lift, lifts, output;
  const auto channel = [&](int i) { return cast<uint16_t>(in[0](x, y, i)); };
  luma(x, y) = cast<uint8_t>(((77 * channel(0)) + (150 * channel(1)) + (29 * channel(2)) + 128) >> 8);
  row_counts(x, y) = 0;
  row_counts(cast<int>(luma(column, y)), y) += 1;
  bands(x, z) += row_counts(x, (z * 64) + row);
  counts(x) += bands(x, band);
  below(x) = counts(x);
  below(level) += below(level - 1);
  lift(x) = cast<int16_t>(below(x) * (255.0F / static_cast<float>(height * width))) - cast<int16_t>(x);
  lifts(x, y) = lift(luma(x, y));
  output(x, y, c) = saturating_cast<uint8_t>(cast<int16_t>(in[0](x, y, c)) + lifts(x, y));
  if (is_automatic) return compile_by_adams(in, output);

  share(luma.compute_root().vectorize(x, 4 * lanes()), y, 16);
  bands.compute_root().vectorize(x, lanes()).update().reorder(x, row).vectorize(x, lanes());
  share(bands.update(), z);
  row_counts.compute_at(bands, row).vectorize(x, lanes()).update().unroll(column, 8);
  counts.compute_root().vectorize(x, lanes()).update().vectorize(x, lanes());
  below.compute_root().update().unscheduled();
  lift.compute_root().vectorize(x, lanes());
  output.split(x, xo, xi, 4 * lanes()).reorder(xi, c, xo, y).vectorize(xi).unroll(c);
  share(output, y, 16);
  lifts.compute_at(output, xo).vectorize(x);
  return compile_keeping_memory(in, output);
}

// Each pixel interpolates its four numbers as one vector, which is faster than gathers.
Run bilateral_grid(const Arrays& arrays) {
  const Arguments in(arrays);
  constexpr int cell = 8, steps = 10;
  const RDom r(0, cell, 0, cell);
  Func pixels, grid, blurred_z, blurred_x, blurred_y, line, bins, corners, output;
  const Expr value = clamp(BoundaryConditions::repeat_edge(in[0])(x - (cell / 2), y - (cell / 2)), 0, 1);
  pixels(x, y) = {value, cast<int>((value * steps) + 0.5F)};
  const Tuple pixel = pixels((x * cell) + r.x, (y * cell) + r.y);
  grid(c, z, x, y) = 0.0F;
  grid(c, unsafe_promise_clamped(pixel[1], 0, steps), x, y) += select(c == 0, pixel[0], 1);
  const auto blur = [](const Line& tap) { return tap(-2) + tap(2) + (4 * (tap(-1) + tap(1))) + (6 * tap(0)); };
  blurred_z(c, z, x, y) = blur([&](const Expr& i) { return grid(c, z + i, x, y); });
  blurred_x(c, z, x, y) = blur([&](const Expr& i) { return blurred_z(c, z, x + i, y); });
  blurred_y(c, z, x, y) = blur([&](const Expr& i) { return blurred_x(c, z, x, y + i); });
  const auto fraction = [](const Expr& i) { return cast<float>(i % cell) * (1.0F / cell); };
  line(c, z, x, y) = mix(blurred_y(c, z, x, y / cell), blurred_y(c, z, x, (y / cell) + 1), fraction(y));
  const Expr place = clamp(in[0](x, y), 0, 1) * steps;
  bins(x, y) = cast<int>(place);
  const Expr bin = unsafe_promise_clamped(bins(x, y), 0, steps) + z;
  corners(c, z, x, y) = mix(line(c, bin, x / cell, y), line(c, bin, (x / cell) + 1, y), fraction(x));
  const auto sample = [&](int part) { return mix(corners(part, 0, x, y), corners(part, 1, x, y), place - bins(x, y)); };
  output(x, y) = sample(0) / sample(1);
  if (is_automatic) return compile_by_adams(in, output, Beam::greedy);

  output.split(y, yo, yi, cell).split(yo, strip, yo, 48).vectorize(x, lanes());
  share(output, strip);
  bins.compute_at(output, yi).vectorize(x, lanes());
  corners.compute_at(output, yi).vectorize(c).vectorize(z).unroll(x, cell);
  line.compute_at(output, yi);
  for (Func f : {blurred_x, blurred_y}) f.compute_at(output, yo).store_at(output, strip);
  for (Func f : {grid, blurred_z}) f.compute_at(blurred_x, y);
  for (Func f : {blurred_z, blurred_x, blurred_y, line}) f.bound(z, 0, steps + 2);
  for (Func f : {grid, blurred_z, blurred_x, blurred_y, line}) f.bound(c, 0, 2).vectorize(c).vectorize(z);
  grid.update().split(x, xo, xi, 13).reorder(c, xi, r.x, xo, r.y, y).unroll(xi).vectorize(c);
  pixels.compute_at(grid, r.y).vectorize(x, lanes());
  return compile_keeping_memory(in, output);
}

// Each pixel computes the details of its two tones as one vector, which is faster than gathers.
Run local_laplacian(const Arrays& arrays) {
  const Arguments in(arrays);
  constexpr int depth = 8, shades = 2048;
  std::array<Level, depth> levels;
  Func luma, curve, gain, output;
  const auto channel = [&](int i) { return cast<uint32_t>(in[0](x, y, i)); };
  luma(x, y) = cast<uint16_t>(((19595 * channel(0)) + (38470 * channel(1)) + (7471 * channel(2))) >> 16);
  const Expr distance = (z * ((tones - 1.0F) / (shades - 1))) - k;
  curve(k, z) = (1.0F / 7) * distance * exp(-0.5F * distance * distance);
  levels[0].width = in.extent(0, 0);
  levels[0].height = in.extent(0, 1);
  levels[0].gray(x, y) = luma(x, y) * (1.0F / 65535);
  levels[0].copies(k, x, y) = curve(k, luma(x, y) / (65536 / shades));
  for (int j = 1; j < depth; ++j) define_smaller(levels[j], levels[j - 1]);
  for (int j = depth - 1; j >= 0; --j) define_result(levels[j], j + 1 < depth ? &levels[j + 1] : nullptr);
  gain(x, y) = 1 + (levels[0].result(x, y) / (levels[0].gray(x, y) + 0.01F));
  output(x, y, c) = cast<uint16_t>(clamp(in[0](x, y, c) * gain(x, y), 0, 65535));
  if (is_automatic) return compile_by_adams(in, output, Beam::greedy);

  const auto along_rows = [](Func f) { return f.vectorize(x, lanes()); };
  const auto across_tones = [](Func f) { return f.bound(k, 0, tones).vectorize(k); };
  const auto at_root = [](Func f) { share(f.compute_root(), y, 8); };
  across_tones(curve).compute_root();
  at_root(luma.vectorize(x, 2 * lanes()));
  output.split(x, xo, xi, 256).reorder(xi, c, xo, y).vectorize(xi, 2 * lanes());
  share(output, y, 8);
  along_rows(gain).compute_at(output, xo);
  for (int j = 1; j < depth; ++j) {
    const Level& level = levels[j];
    for (const Func& f : {along_rows(level.gray), across_tones(level.copies), along_rows(level.result)}) at_root(f);
    along_rows(level.flat_gray).compute_at(level.gray, y);
    across_tones(level.flat_copies).compute_at(level.copies, y);
  }
  for (int j = 0; j + 1 < depth; ++j) {
    Level& level = levels[j];
    const LoopLevel row = j == 0 ? LoopLevel(output, xo) : LoopLevel(level.result, y);
    for (const Func& f : {level.tall_result, level.tone}) along_rows(f).compute_at(row);
    across_tones(level.tall_copies).compute_at(row);
    level.nearest.compute_at(row).vectorize(k).unroll(x, 2);
  }
  return compile_keeping_memory(in, output);
}

Run demosaic(const Arrays& arrays) {
  const Arguments in(arrays);
  constexpr Site across{0, 1}, down{1, 0}, falling{1, 1}, rising{-1, 1}, red{0, 1}, blue{1, 0};
  using Plane = std::function<Expr(Site)>;
  Func samples, greens, cells, output;
  const auto raw = [&](int row, int column) { return cast<int16_t>(in[0]((2 * x) + 4 + column, (2 * y) + 4 + row)); };
  samples(x, y) = {raw(0, 0), raw(0, 1), raw(1, 0), raw(1, 1)};
  const Plane sample = [&](Site s) { return samples(x + (s.x >> 1), y + (s.y >> 1))[(2 * (s.y & 1)) + (s.x & 1)]; };

  const auto mean = [](const Plane& at, Site site, Site step) {
    return cast<int16_t>(rounding_halving_add(cast<uint16_t>(at(site - step)), cast<uint16_t>(at(site + step))));
  };
  const auto smoother = [&](Site site, Site one, Site other, const Plane& along) {
    const auto change = [&](Site step) { return cast<int16_t>(abs(sample(site - step) - sample(site + step))); };
    return select(change(one) < change(other), along(one), along(other));
  };
  const auto guess = [&](Site site) {
    return smoother(site, across, down, [&](Site step) { return mean(sample, site, step); });
  };
  greens(x, y) = {guess(red), guess(blue)};
  const Plane green = [&](Site s) -> Expr {
    return (s.y + s.x) % 2 == 0 ? sample(s) : greens(x + (s.x >> 1), y + (s.y >> 1))[s.y & 1];
  };

  const auto colour = [&](Site site, Site home) {
    const auto along = [&](Site step) { return mean(sample, site, step) + (green(site) - mean(green, site, step)); };
    if (site.y == home.y) return site.x == home.x ? sample(site) : along(across);
    return site.x == home.x ? along(down) : smoother(site, falling, rising, along);
  };
  const auto at = [&](Site site) { return mux(c, {colour(site, red), green(site), colour(site, blue)}); };
  cells(x, y, c) = {at({0, 0}), at({0, 1}), at({1, 0}), at({1, 1})};
  const Tuple cell = cells(x / 2, y / 2, c);
  const auto in_row = [&](size_t row) { return select(x % 2 == 0, cell[2 * row], cell[(2 * row) + 1]); };
  output(x, y, c) = cast<uint16_t>(max(select(y % 2 == 0, in_row(0), in_row(1)), 0));
  if (is_automatic) return compile_by_adams(in, output);

  output.tile(x, y, xo, yo, xi, yi, 4 * lanes(), 2).split(yo, strip, yo, 32).reorder(xi, yi, c, xo, yo, strip);
  share(output.vectorize(xi).unroll(yi).unroll(c), strip);
  for (Func f : {samples, greens}) {
    f.compute_at(output, strip).vectorize(x, 2 * lanes()).align_storage(x, 2 * lanes());
  }
  samples.prefetch(in[0], x, x, 16, PrefetchBoundStrategy::NonFaulting);
  return compile_keeping_memory(in, output);
}

Run harris(const Arrays& arrays) {
  const Arguments in(arrays);
  Func gray, slopes, output;
  gray(x, y) = (0.299F * in[0](x, y, 0)) + (0.587F * in[0](x, y, 1)) + (0.114F * in[0](x, y, 2));
  const auto across = [&](int row) { return gray(x + 2, y + row) - gray(x, y + row); };
  const auto down = [&](int column) { return gray(x + column, y + 2) - gray(x + column, y); };
  const auto smooth = [](const auto& tap) { return (tap(0) + (2 * tap(1)) + tap(2)) * (1.0F / 12); };
  slopes(x, y) = {smooth(across), smooth(down)};
  const auto box = [&](int a, int b) {
    const auto product = [&](int row, int i) { return slopes(x + i, y + row)[a] * slopes(x + i, y + row)[b]; };
    const auto line = [&](int row) { return product(row, 0) + product(row, 1) + product(row, 2); };
    return line(0) + line(1) + line(2);
  };
  const Expr xx = box(0, 0), yy = box(1, 1), xy = box(0, 1);
  output(x, y) = (xx * yy) - (xy * xy) - (0.04F * (xx + yy) * (xx + yy));
  if (is_automatic) return compile_by_adams(in, output);

  share(output.tile(x, y, xo, yo, xi, yi, lanes(), 8).split(yo, strip, yo, 24).vectorize(xi).unroll(yi), strip);
  for (Func f : {gray, slopes}) {
    f.compute_at(output, yo).store_at(output, strip).vectorize(x, lanes()).align_storage(x, lanes());
  }
  return compile_keeping_memory(in, output);
}

}  // namespace peers::halide
