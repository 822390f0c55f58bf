// The operators of transformers. Queries, keys and values have the shape (batch, heads, positions, depth).
#pragma once

#include <taut/ops.h>

#include <optional>

#pragma GCC visibility push(default)
namespace taut::op {

/// For `attention` and `attention_scores`.
struct AttentionOptions {
  /// The factor on the product of a query and a key. By default it is 1 / sqrt(depth).
  std::optional<double> scale = {};
  /// If it is positive, that score s becomes softcap * tanh(s / softcap).
  double softcap = 0;
  /// Floats that are added to the scores next. They broadcast to (batch, query heads, queries, keys).
  std::optional<Tensor> bias = {};
  /// Booleans that broadcast likewise. A query sees only the keys for which they are true.
  std::optional<Tensor> mask = {};
  /// The position of the first query among the keys: an integer, or a vector with one for each of the batch.
  Input offset = 0;
  /// A query sees no key that lies more than this far before or after its position. With `after = 0` it is causal.
  std::optional<int64_t> before = {};
  std::optional<int64_t> after = {};
  /// For each query head, the score of one more key, whose value is 0.
  std::optional<Tensor> sinks = {};
};

/// The values, weighted by the softmax of the scores. Neighbouring query heads share a head of keys and values if
/// those are fewer. A query that sees no key gives 0.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const AttentionOptions& options = {},
                 Location where = Location::current());
/// Those scores, of the shape (batch, query heads, queries, keys). They are minus infinity for a key that is not seen.
Tensor attention_scores(const Tensor& queries, const Tensor& keys, const AttentionOptions& options = {},
                        Location where = Location::current());

/// For `rotary_embedding`.
struct RotaryOptions {
  /// Pair p is the elements 2p and 2p + 1, and not p and p + n.
  bool interleaved = false;
};

/// Turns each of the first n pairs along the last axis of x by an angle. The last axis of `cosines` and `sines` has
/// extent n, and their other axes broadcast to those of x.
Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines, const RotaryOptions& options = {},
                        Location where = Location::current());

}  // namespace taut::op
#pragma GCC visibility pop
