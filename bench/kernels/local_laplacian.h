// The local Laplacian filter, which brings out the detail of planar 16-bit RGB and leaves its edges alone.
//
// The gray image is remapped round each of 8 tones, and each copy gets a Laplacian pyramid. The result's pyramid takes
// each coefficient from the two copies whose tones are nearest to the brightness there. Pyramids are linear, so the
// copies and the result hold only what the remapping adds.
#pragma once

#include <taut/taut.h>

#include <span>
#include <string>

namespace taut::kernels {

struct LocalLaplacian {
  static constexpr int tones = 8;
  static constexpr int shades = 2048;  // In the table of the remapping.
  static constexpr float boost = 1.0F / 7;

  // Each tensor has the axes y and x. The copies, and what is made of them, have the tone as a third.
  struct Level {
    Tensor gray, copies, details, result;
    Tensor flat_gray, flat_copies;    // The finer level, halved in height alone.
    Tensor tall_copies, tall_result;  // The coarser level, doubled in height alone.
  };

  explicit LocalLaplacian(int64_t height = 1536, int64_t width = 2560, int depth = 8)
      : input(placeholder({3, height, width}, DType::u16, "input")), levels(depth) {
    const auto weigh = [&](Expr y, Expr x) {
      const auto channel = [&](int c) { return cast(DType::u32, input(c, y, x)); };
      return cast(DType::u16, ((19595 * channel(0)) + (38470 * channel(1)) + (7471 * channel(2))) >> 16);
    };
    luma = compute({height, width}, weigh, "luma");
    const auto scale = [&](Expr y, Expr x) { return cast(DType::f32, luma(y, x)) * (1.0F / 65535); };
    levels[0].gray = compute({height, width}, scale, "gray0");

    const auto bump = [](Expr shade, Expr tone) {
      const Expr distance = (cast(DType::f32, shade) * ((tones - 1.0F) / (shades - 1))) - cast(DType::f32, tone);
      return boost * distance * exp(-0.5F * distance * distance);
    };
    curve = compute({shades, tones}, bump, "curve");
    const auto remap = [&](Expr y, Expr x, Expr tone) { return curve(luma(y, x) / (65536 / shades), tone); };
    levels[0].copies = compute({height, width, tones}, remap, "copies0");

    for (int j = 1; j < depth; ++j) define_smaller(j);
    for (int j = depth - 1; j >= 0; --j) define_result(j);

    const auto compare = [&](Expr y, Expr x) { return 1 + (levels[0].result(y, x) / (levels[0].gray(y, x) + 0.01F)); };
    gain = compute({height, width}, compare, "gain");
    const auto relight = [&](Expr c, Expr y, Expr x) {
      return cast(DType::u16, cast(DType::f32, input(c, y, x)) * gain(y, x));
    };
    output = compute(input.shape(), relight, "output");
  }

  std::vector<Tensor> arguments() const { return {input, output}; }

  // The tones of a pixel are the lanes of a vector, so the copies are remapped and resampled without a gather or a
  // shuffle. The two pyramids and the results are stored, but for the finest level. All else is made a row at a time.
  Schedule schedule(const Target& target) const {
    const int64_t lanes = target.lanes(DType::f32);
    Schedule s({output});
    const auto along_rows = [&](const Tensor& t) { return s[t].vectorize(s[t].split(t.axis(1), lanes).second); };
    const auto across_tones = [&](const Tensor& t) { return s[t].vectorize(t.axis(2)); };
    const auto by_rows = [](const Stage& stage) { return stage.parallel(stage.axis(0)); };

    s[curve].vectorize(curve.axis(1));
    by_rows(s[luma]).vectorize(s[luma].split(luma.axis(1), 2 * lanes).second);
    for (const Tensor& t : {levels[0].gray, levels[0].copies, levels[0].result}) s[t].compute_inline();
    const Axis y = output.axis(1);
    s[output].reorder({y, output.axis(0)}).parallel(y).vectorize(s[output].split(output.axis(2), 2 * lanes).second);
    along_rows(gain).compute_at(s[output], y);

    for (const Level& level : std::span(levels).subspan(1)) {
      along_rows(level.flat_gray).compute_at(by_rows(along_rows(level.gray)), level.gray.axis(0));
      across_tones(level.flat_copies).compute_at(by_rows(across_tones(level.copies)), level.copies.axis(0));
      by_rows(along_rows(level.result));
    }
    s[levels[1].copies].stream_stores();  // It is larger than the input.

    for (const Level& level : std::span(levels).first(levels.size() - 1)) {
      const bool is_finest = &level == levels.data();
      const Stage home = s[is_finest ? output : level.result];
      const Axis row = is_finest ? y : level.result.axis(0);
      along_rows(level.tall_result).compute_at(home, row);
      across_tones(level.tall_copies).compute_at(home, row);
      // Slots would hold just the two tones that a pixel reads, but those are no vector.
      across_tones(level.details).compute_at(home, row).keep_box();
      s[level.details].unroll(s[level.details].split(level.details.axis(1), 2).second);
    }
    return s;
  }

  void define_smaller(int j) {
    const std::string number = std::to_string(j);
    Level& level = levels[j];
    level.flat_gray = halve(levels[j - 1].gray, 0, "flat_gray" + number);
    level.gray = halve(level.flat_gray, 1, "gray" + number);
    level.flat_copies = halve(levels[j - 1].copies, 0, "flat_copies" + number);
    level.copies = halve(level.flat_copies, 1, "copies" + number);
  }

  void define_result(int j) {
    const std::string number = std::to_string(j);
    const bool is_coarsest = j + 1 == std::ssize(levels);
    Level& level = levels[j];
    level.details = level.copies;
    if (!is_coarsest) {
      const Expr height = level.gray.shape()[0];
      level.tall_copies = double_height(levels[j + 1].copies, height, "tall_copies" + number);
      level.tall_result = double_height(levels[j + 1].result, height, "tall_result" + number);
      const auto subtract = [&](const Tuple& i) { return level.copies(i) - doubled_at(level.tall_copies, i, 1); };
      level.details = compute(level.copies.shape(), subtract, "details" + number);
    }
    const auto blend = [&](Expr y, Expr x) {
      const Expr place = level.gray(y, x) * (tones - 1), tone = clamp(cast(DType::i32, place), 0, tones - 2);
      const Expr detail =
          lerp(level.details(y, x, tone), level.details(y, x, tone + 1), place - cast(DType::f32, tone));
      return is_coarsest ? detail : detail + doubled_at(level.tall_result, {y, x}, 1);
    };
    level.result = compute(level.gray.shape(), blend, "result" + number);
  }

  static Expr lerp(const Expr& a, const Expr& b, const Expr& share) { return a + (share * (b - a)); }

  static Expr moved_to(const Tensor& x, Tuple index, int axis, const Expr& place) {
    index[axis] = place;
    return op::padded_at(x, index, {.mode = op::PadMode::edge});
  }

  // By 1 3 3 1.
  static Tensor halve(const Tensor& x, int axis, const Name& name) {
    Tuple shape = x.shape();
    shape[axis] = (shape[axis] + 1) / 2;
    const auto weigh = [&](const Tuple& index) {
      const auto tap = [&](int offset) { return moved_to(x, index, axis, (2 * index[axis]) + offset); };
      return (tap(-1) + tap(2) + (3 * (tap(0) + tap(1)))) * 0.125F;
    };
    return compute(shape, weigh, name);
  }

  // An element of `x` at twice its size along one axis.
  static Expr doubled_at(const Tensor& x, const Tuple& index, int axis) {
    const Expr& i = index[axis];
    const Expr before = moved_to(x, index, axis, (i - 1) / 2), after = moved_to(x, index, axis, (i + 1) / 2);
    return lerp(before, after, select(i % 2 == 0, 0.75F, 0.25F));
  }

  static Tensor double_height(const Tensor& x, const Expr& height, const Name& name) {
    Tuple shape = x.shape();
    shape[0] = height;
    return compute(shape, [&](const Tuple& index) { return doubled_at(x, index, 0); }, name);
  }

  Tensor input, luma, curve, gain, output;
  std::vector<Level> levels;
};

}  // namespace taut::kernels
