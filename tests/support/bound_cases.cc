#include "tests/support/bound_cases.h"

#include <taut/taut.h>

#include <algorithm>
#include <stdexcept>

namespace taut::test {
namespace {

// Defines P, takes the C that reads it, and finishes with the loop at which P goes.
struct Builder {
  explicit Builder(const Shape& shape)
      : a(placeholder(shape, DType::f32, "A")),
        p(compute(shape, [this](const std::vector<Expr>& i) { return a(i) + 1; }, "P")) {}

  Stage consume(const Tensor& consumer) {
    c = consumer;
    s = Schedule({c});
    return s[c];
  }
  Stage consume(const Shape& shape, const detail::IndexFunction<Expr>& element) {
    return consume(compute(shape, element, "C"));
  }
  Stage copy() {
    return consume(p.shape(), [this](const std::vector<Expr>& i) { return p(i); });
  }

  BoundProgram at(const Axis& loop) const {
    s[p].compute_at(s[c], loop);
    return {s, {a, c}, p, c};
  }
  BoundProgram per_strip(int axis, int64_t factor) const { return at(s[c].split(c.axis(axis), factor).first); }
  BoundProgram per_tile(int64_t rows, int64_t columns) const {
    return at(s[c].tile(c.axis(c.rank() - 2), c.axis(c.rank() - 1), rows, columns)[1]);
  }
  BoundProgram per_fused_strip(int64_t factor) const {
    return at(s[c].split(s[c].fuse({c.axis(0), c.axis(1)}), factor).first);
  }
  // Forty rows from each of several parts.
  BoundProgram per_reordered_rows(int64_t parts) const {
    auto [part, row] = s[c].split_parts(c.axis(1), parts);
    auto [outer, inner] = s[c].split(row, 40);
    s[c].reorder({c.axis(0), outer, part, inner, c.axis(2)});
    return at(outer);
  }

  Tensor a, p, c;
  Schedule s;
};

Expr window_sum(const std::function<Expr(Expr, Expr)>& tap) {
  const Axis y = reduce_axis(3, "r0");
  const Axis x = reduce_axis(3, "r1");
  return sum(tap(y, x), {y, x});
}

BoundProgram reordered_reshape(int64_t rows, int64_t parts) {
  Builder b({1, 16, rows, 21});
  b.consume(op::reshape(b.p, {1, 16 * rows, 21}));
  return b.per_reordered_rows(parts);
}

BoundProgram fused_copy(int64_t rows, int64_t columns, int64_t factor) {
  Builder b({rows, columns});
  b.copy();
  return b.per_fused_strip(factor);
}

BoundProgram reshape_split(int64_t scale) {
  Builder b({1, 16, 16000 * scale, 21});
  const Stage c = b.consume(op::reshape(b.p, {1, 256000 * scale, 21}));
  return b.at(c.split(c.split_parts(c.axis(1), 16).second, 40).first);
}

BoundProgram reshape_reorder(int64_t scale) { return reordered_reshape(16000 * scale, 16); }

BoundProgram reshape_reorder_tail(int64_t scale) { return reordered_reshape(16449 * scale, 16); }

BoundProgram reshape_reorder_two_tails(int64_t scale) {
  const int64_t rows = 16449 * scale;
  Builder b({1, 16, rows, 21});
  b.consume({1, 16 * rows - 15, 21}, [&](Expr n, Expr i, Expr j) { return b.p(n, i / rows, i % rows, j); });
  return b.per_reordered_rows(16);
}

BoundProgram reshape_reorder_misaligned(int64_t scale) { return reordered_reshape(16000 * scale, 10); }

BoundProgram unflatten_reorder(int64_t scale) {
  Builder b({1, 256000 * scale, 21});
  const Stage c = b.consume(op::reshape(b.p, {1, 16, 16000 * scale, 21}));
  auto [outer, inner] = c.split(c.axis(2), 40);
  c.reorder({c.axis(0), outer, c.axis(1), inner, c.axis(3)});
  return b.at(outer);
}

BoundProgram reshape_coprime_tiles(int64_t scale) {
  Builder b({70 * scale, 11, 13});
  b.consume(op::reshape(b.p, {130 * scale, 7, 11}));
  return b.per_tile(4, 4);
}

BoundProgram reshape_columns(int64_t scale) {
  Builder b({96 * scale, 100});
  const Stage c = b.consume(op::reshape(b.p, {120 * scale, 80}));
  auto [outer, inner] = c.split(c.axis(1), 8);
  c.reorder({outer, c.axis(0), inner});
  return b.at(outer);
}

BoundProgram fuse_split_whole_rows(int64_t scale) { return fused_copy(120 * scale, 6, 12); }

BoundProgram fuse_split_within_row(int64_t scale) { return fused_copy(120 * scale, 6, 3); }

BoundProgram fuse_split_across_rows(int64_t scale) { return fused_copy(64 * scale, 1000, 48); }

BoundProgram fuse_split_reorder(int64_t scale) {
  Builder b({64 * scale, 64});
  const Stage c = b.copy();
  auto [outer, inner] = c.split(c.fuse({c.axis(0), c.axis(1)}), 16);
  c.reorder({inner, outer});
  return b.at(inner);
}

BoundProgram split_reorder_inner_outside(int64_t scale) {
  Builder b({4096 * scale});
  const Stage c = b.copy();
  auto [outer, inner] = c.split(c.axis(0), 64);
  c.reorder({inner, outer});
  return b.at(inner);
}

BoundProgram split_then_fuse_back(int64_t scale) {
  Builder b({1000 * scale});
  const Stage c = b.copy();
  auto [outer, inner] = c.split(c.axis(0), 8);
  return b.at(c.split(c.fuse({outer, inner}), 20).first);
}

BoundProgram factor_exceeds_extent(int64_t scale) {
  Builder b({6 * scale, 5});
  b.copy();
  return b.per_strip(1, 16);
}

BoundProgram transpose_tiles(int64_t scale) {
  Builder b({100 * scale, 70});
  b.consume({70, 100 * scale}, [&](Expr i, Expr j) { return b.p(j, i); });
  return b.per_tile(16, 16);
}

BoundProgram stencil_tiles(int64_t scale) {
  Builder b({128 * scale + 2, 130});
  b.consume({128 * scale, 128},
            [&](Expr i, Expr j) { return window_sum([&](Expr y, Expr x) { return b.p(i + y, j + x); }); });
  return b.per_tile(8, 32);
}

BoundProgram padded_stencil_rows(int64_t scale) {
  const int64_t rows = 56 * scale;
  Builder b({rows, 56});
  b.consume({rows, 56}, [&](Expr i, Expr j) {
    return window_sum([&](Expr y, Expr x) {
      const Expr inside = i + y >= 1 && i + y < rows + 1 && j + x >= 1 && j + x < 57;
      return select(inside, b.p(i + y - 1, j + x - 1), 0);
    });
  });
  return b.per_strip(0, 8);
}

BoundProgram clamped_stencil(int64_t scale) {
  const int64_t n = 1000 * scale;
  Builder b({n});
  const Axis r = reduce_axis(5, "r0");
  b.consume({n}, [&](Expr i) { return sum(b.p(min(max(i + r - 2, 0), n - 1)), {r}); });
  return b.per_strip(0, 64);
}

BoundProgram stride_two(int64_t scale) {
  Builder b({112 * scale, 112});
  b.consume({56 * scale, 56}, [&](Expr i, Expr j) { return b.p(i * 2, j * 2); });
  return b.per_tile(8, 8);
}

BoundProgram dilated_window(int64_t scale) {
  Builder b({64 * scale + 16, 80});
  const Stage c = b.consume({64 * scale, 64}, [&](Expr i, Expr j) {
    return window_sum([&](Expr y, Expr x) { return b.p(i + y * 8, j + x * 8); });
  });
  return b.at(c.axis(1));
}

BoundProgram upsample(int64_t scale) {
  Builder b({64 * scale, 64});
  b.consume({128 * scale, 128}, [&](Expr i, Expr j) { return b.p(i / 2, j / 2); });
  return b.per_tile(8, 16);
}

BoundProgram pixel_shuffle(int64_t scale) {
  Builder b({36, 32 * scale, 32});
  b.consume({4, 96 * scale, 96}, [&](Expr n, Expr i, Expr j) { return b.p(n * 9 + i % 3 * 3 + j % 3, i / 3, j / 3); });
  return b.per_tile(6, 12);
}

BoundProgram reduction_split(int64_t scale) {
  Builder b({64, 1000 * scale});
  const Axis k = reduce_axis(1000 * scale, "r0");
  const Stage c = b.consume({64}, [&](Expr i) { return sum(b.p(i, k), {k}); });
  auto [k_outer, k_inner] = c.split(k, 128);
  auto [outer, inner] = c.split(c.axis(0), 8);
  c.reorder({outer, k_outer, inner, k_inner});
  return b.at(k_outer);
}

BoundProgram diagonal(int64_t scale) {
  Builder b({512 * scale, 512 * scale});
  b.consume({512 * scale}, [&](Expr i) { return b.p(i, i); });
  return b.per_strip(0, 32);
}

BoundProgram roll(int64_t scale) {
  const int64_t n = 1000 * scale;
  Builder b({n});
  b.consume({n}, [&](Expr i) { return b.p((i + 37) % n); });
  return b.per_strip(0, 50);
}

BoundProgram two_distant_reads(int64_t scale) {
  const int64_t half = 2048 * scale;
  Builder b({2 * half});
  b.consume({half}, [&](Expr i) { return b.p(i) + b.p(i + half); });
  return b.per_strip(0, 32);
}

BoundProgram causal_triangle(int64_t scale) {
  Builder b({256 * scale, 256 * scale});
  b.consume(b.p.shape(), [&](Expr i, Expr j) { return select(j <= i, b.p(i, j), 0); });
  return b.per_strip(0, 64);
}

BoundProgram stencil_over_reshape(int64_t scale) {
  Builder b({64 * scale, 1000});
  const Axis r = reduce_axis(3, "r0");
  b.consume({64000 * scale - 2}, [&](Expr i) { return sum(b.p((i + r) / 1000, (i + r) % 1000), {r}); });
  return b.per_strip(0, 48);
}

BoundProgram stencil_fuse_split(int64_t scale) {
  Builder b({64 * scale + 2, 1002});
  b.consume({64 * scale, 1000},
            [&](Expr i, Expr j) { return window_sum([&](Expr y, Expr x) { return b.p(i + y, j + x); }); });
  return b.per_fused_strip(48);
}

BoundProgram gather_rows(int64_t scale) {
  Builder b({30011 * scale, 64});
  const Tensor x = placeholder({512 * scale}, DType::i64, "X");
  b.consume({512 * scale, 64}, [&](Expr i, Expr j) { return b.p(x(i), j); });
  BoundProgram program = b.per_strip(0, 8);
  program.arguments = {b.a, x, b.c};
  return program;
}

}  // namespace

const std::vector<BoundCase>& bound_cases() {
  static const std::vector<BoundCase> cases{
      {"reshape_split", reshape_split, {840, 5'376'000}, 342092647457},
      {"reshape_reorder", reshape_reorder, {13'440, 5'376'000}, 342092647457},
      {"reshape_reorder_tail", reshape_reorder_tail, {13'440, 5'526'864}, 351675298396},
      {"reshape_reorder_two_tails", reshape_reorder_two_tails, {13'440, 5'526'549}, 351660541056},
      {"reshape_reorder_misaligned", reshape_reorder_misaligned, {8'400, 5'376'000}, 342092647457},
      {"unflatten_reorder", unflatten_reorder, {13'440, 5'376'000}, 342092647457},
      {"reshape_coprime_tiles", reshape_coprime_tiles, {16, 10'010}, 656933800},
      {"reshape_columns", reshape_columns, {960, 9'600}, 617161629},
      {"fuse_split_whole_rows", fuse_split_whole_rows, {12, 720}, 34003829},
      {"fuse_split_within_row", fuse_split_within_row, {3, 720}, 34003829},
      {"fuse_split_across_rows", fuse_split_across_rows, {48, 64'000}, 4080400758},
      {"fuse_split_reorder", fuse_split_reorder, {256, 4'096}, 272074600},
      {"split_reorder_inner_outside", split_reorder_inner_outside, {64, 4'096}, 272074600},
      {"split_then_fuse_back", split_then_fuse_back, {20, 1'000}, 67838760},
      {"factor_exceeds_extent", factor_exceeds_extent, {5, 30}, 9455},
      {"transpose_tiles", transpose_tiles, {256, 7'000}, 440129965},
      {"stencil_tiles", stencil_tiles, {340, 21'760}, 9271969475},
      {"padded_stencil_rows", padded_stencil_rows, {560, 3'808}, 1749009907},
      {"clamped_stencil", clamped_stencil, {68, 1'060}, 339193571},
      {"stride_two", stride_two, {64, 3'136}, 203924482},
      {"dilated_window", dilated_window, {9, 36'864}, 2334934145},
      {"upsample", upsample, {32, 4'096}, 1227482612},
      {"pixel_shuffle", pixel_shuffle, {72, 36'864}, 2334900048},
      {"reduction_split", reduction_split, {1'024, 64'000}, 262370171},
      {"diagonal", diagonal, {32, 512}, 16433643},
      {"roll", roll, {50, 1'000}, 63898038},
      {"two_distant_reads", two_distant_reads, {64, 4'096}, 266409580},
      {"causal_triangle", causal_triangle, {14'368, 32'896}, 2119570407},
      {"stencil_over_reshape", stencil_over_reshape, {50, 66'666}, 12237329558},
      {"stencil_fuse_split", stencil_fuse_split, {156, 200'322}, 36263745875},
      {"gather_rows", gather_rows, {512, 32'768}, 2060057340},
  };
  return cases;
}

const BoundCase& bound_case(std::string_view name) {
  const auto found = std::ranges::find(bound_cases(), name, &BoundCase::name);
  if (found == bound_cases().end()) throw std::logic_error("there is no bound case named " + std::string(name));
  return *found;
}

std::vector<Array> arrays_of(const BoundProgram& program) {
  std::vector<Array> arrays;
  for (const Tensor& argument : program.arguments) arrays.emplace_back(argument.shape(), argument.dtype());
  for (int64_t k = 0; float& value : arrays[0].values<float>()) value = static_cast<float>(k++ % 251);
  if (arrays.size() == 3) {
    for (int64_t k = 0; int64_t& row : arrays[1].values<int64_t>()) row = (7919 * k++ + 13) % arrays[0].shape()[0];
  }
  return arrays;
}

int64_t checksum_of(const Array& result) {
  int64_t checksum = 0;
  for (int64_t k = 0; const float value : result.values<float>()) {
    checksum += static_cast<int64_t>(value) * (k++ % 1009 + 1);
  }
  return checksum;
}

}  // namespace taut::test
