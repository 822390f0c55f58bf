// softmax(Q K^T / sqrt(width)) V for each head, in two ways. Neither holds all the scores of a head.
#pragma once

#include <taut/taut.h>

#include <cmath>

namespace taut::kernels {

// Under a causal mask a query sees only the keys up to its own place.
enum class Mask : uint8_t { none, causal };

// What the two ways share. In their schedules the lanes are queries, so nothing is ever reduced across a vector.
struct AttentionScores {
  static constexpr int64_t queries_at_once = 64, keys_at_once = 64;

  AttentionScores(int64_t heads, int64_t length, int64_t width, Mask mask)
      : length(length),
        width(width),
        mask(mask),
        q(placeholder({heads, length, width}, DType::f32, "Q")),
        k(placeholder(q.shape(), DType::f32, "K")),
        v(placeholder(q.shape(), DType::f32, "V")) {
    const Axis d = reduce_axis(width, "d");
    const double scale = 1 / std::sqrt(width);
    scaled = compute(q.shape(), [&](Expr h, Expr i, Expr e) { return q(h, i, e) * scale; }, "scaled");
    const auto dot = [&](Expr h, Expr i, Expr j) { return sum(scaled(h, i, d) * k(h, j, d), {d}); };
    scores = compute({heads, length, length}, dot, "scores");
  }

  std::vector<Tensor> arguments() const { return {q, k, v, output}; }

  Expr keys_seen_by(const Expr& query) const { return mask == Mask::causal ? query + 1 : Expr(length); }

  // With a column of ones after the last, the product with V also sums the softmax's denominator.
  Expr v_or_one(const Expr& h, const Expr& j, const Expr& e) const { return select(e < width, v(h, j, e), 1); }

  // Stores a stage with its queries side by side, and makes them the lanes of its innermost loop.
  static void transpose(const Schedule& s, const Tensor& stage) {
    const Axis query = stage.axis(1), last = stage.axis(stage.rank() - 1);
    s[stage].reorder_storage({last, query}).reorder({last, query}).vectorize(query);
  }

  // A tile of some queries by six keys, or by six columns of V, stays in registers for `steps` of a sum.
  static void multiply(const Schedule& s, const Tensor& product, const Axis& steps, const Target& target) {
    const Axis query = product.axis(1), last = product.axis(product.rank() - 1);
    const int64_t lanes = target.vector_registers / 8 * target.lanes(DType::f32);
    const auto [panel, strip, lane, row] = s[product].tile(query, last, lanes, 6);
    s[product].reorder({strip, panel, steps, row, lane}).unroll(row).vectorize(lane);
    s[product].reorder_storage({last, query});
  }

  // Gives the loop over blocks of queries.
  Axis schedule_scores(const Schedule& s, const Target& target) const {
    const Axis block = s[output].split(output.axis(1), queries_at_once).first;
    s[output].parallel(output.axis(0));
    transpose(s, scaled);
    s[scaled].compute_at(s[output], block);
    multiply(s, scores, scores.reduce_axis(0), target);
    return block;
  }

  int64_t length, width;
  Mask mask;
  Tensor q, k, v, scaled, scores, output;
};

// Holds a block of queries' scores, and goes over them twice: for their peaks, and for the product with V.
struct Attention : AttentionScores {
  Attention(int64_t heads, int64_t length, int64_t width, Mask mask) : AttentionScores(heads, length, width, mask) {
    const auto highest = [&](Expr h, Expr i) {
      const Axis j = reduce_axis(keys_seen_by(i), "j");
      return reduce_max(scores(h, i, j), {j});
    };
    const auto mix = [&](Expr h, Expr i, Expr e) {
      const Axis j = reduce_axis(keys_seen_by(i), "j");
      return sum(powers(h, i, j) * v_or_one(h, j, e), {j});
    };
    peak = compute({heads, length}, highest, "peak");
    powers =
        compute(scores.shape(), [&](Expr h, Expr i, Expr j) { return exp(scores(h, i, j) - peak(h, i)); }, "powers");
    mixed = compute({heads, length, width + 1}, mix, "mixed");
    output = compute(q.shape(), [&](Expr h, Expr i, Expr e) { return mixed(h, i, e) / mixed(h, i, width); }, "output");
  }

  Schedule schedule(const Target& target) const {
    const Schedule s({output});
    const Axis block = schedule_scores(s, target);
    for (const Tensor& stage : {scores, peak, mixed}) s[stage].compute_at(s[output], block);
    s[peak].reorder({peak.reduce_axis(0), peak.axis(1)}).vectorize(peak.axis(1));

    // A few keys' powers are used up while they are in the nearest cache.
    const auto [keys, key] = s[mixed].split(mixed.reduce_axis(0), keys_at_once);
    s[mixed].reorder({keys, mixed.axis(1), mixed.axis(2)});
    multiply(s, mixed, key, target);
    transpose(s, powers);
    s[powers].compute_at(s[mixed], keys);

    const int64_t lanes = target.lanes(DType::f32);
    const auto [rows, columns, row, lane] = s[output].tile(s[output].loops()[2], output.axis(2), lanes, lanes);
    s[output].unroll(row).vectorize(lane);
    return s;
  }

  Tensor peak, powers, mixed;
};

// One pass over the keys. Each block of them is weighed against its own peak, and a tuple reducer merges the blocks.
struct OnlineAttention : AttentionScores {
  OnlineAttention(int64_t heads, int64_t length, int64_t width, Mask mask, int64_t block_size = 256)
      : AttentionScores(heads, length, width, mask) {
    const auto blocks_of = [&](const Expr& keys) { return (keys + block_size - 1) / block_size; };
    const auto keys_in = [&](Expr i, Expr b) {
      return reduce_axis(min(keys_seen_by(i) - (b * block_size), block_size), "j");
    };
    const auto highest = [&](Expr h, Expr i, Expr b) {
      const Axis j = keys_in(i, b);
      return reduce_max(scores(h, i, (b * block_size) + j), {j});
    };
    const auto power = [&](Expr h, Expr i, Expr j) { return exp(scores(h, i, j) - peak(h, i, j / block_size)); };
    const auto mix = [&](Expr h, Expr i, Expr b, Expr e) {
      const Axis j = keys_in(i, b);
      return sum(powers(h, i, (b * block_size) + j) * v_or_one(h, (b * block_size) + j, e), {j});
    };
    const auto merge = [&](Expr h, Expr i, Expr e) {
      const Axis b = reduce_axis(blocks_of(keys_seen_by(i)), "b");
      return reduce_tuple(online_softmax(), {peak(h, i, b), mixed(h, i, b, width), mixed(h, i, b, e)}, {b})[0];
    };
    peak = compute({heads, length, blocks_of(length)}, highest, "peak");
    powers = compute(scores.shape(), power, "powers");
    mixed = compute({heads, length, blocks_of(length), width + 1}, mix, "mixed");
    output = compute(q.shape(), merge, "output");
  }

  // A state is a peak, and a denominator and a numerator that are relative to it.
  static Reducer online_softmax() {
    const auto combine = [](const Tuple& a, const Tuple& b) {
      const Expr peak = max(a[0], b[0]), of_a = exp(a[0] - peak), of_b = exp(b[0] - peak);
      return Tuple{peak, (a[1] * of_a) + (b[1] * of_b), (a[2] * of_a) + (b[2] * of_b)};
    };
    const auto divide = [](const Tuple& state) { return Tuple{state[2] / state[1]}; };
    return Reducer::of_tuples({lowest(DType::f32), 0.0F, 0.0F}, combine, Algebra::sequential, divide);
  }

  Schedule schedule(const Target& target) const {
    const Schedule s({output});
    schedule_scores(s, target);
    const Axis block = output.reduce_axis(0), query = s[output].loops()[2];
    s[output].reorder({block, output.axis(2), query}).vectorize(query);
    for (const Tensor& stage : {scores, peak, mixed}) s[stage].compute_at(s[output], block);
    s[peak].reorder({peak.axis(2), peak.reduce_axis(0), peak.axis(1)}).vectorize(peak.axis(1));

    const auto [keys, key] = s[mixed].split(mixed.reduce_axis(0), keys_at_once);
    s[mixed].reorder({mixed.axis(2), keys, mixed.axis(1), mixed.axis(3)});
    multiply(s, mixed, key, target);
    transpose(s, powers);
    s[powers].compute_at(s[mixed], keys);
    return s;
  }

  Tensor peak, powers, mixed;
};

}  // namespace taut::kernels
