// The converter for TfIdfVectorizer, which counts how often each n-gram of a pool occurs in each row of tokens.
#include <fmt/format.h>

#include <algorithm>

#include "onnx/operators.h"

namespace taut::importer {
namespace {

template <class T>
Tensor listed_constant(const std::vector<T>& values) {
  const Array array({std::ssize(values)}, dtype_of<T>());
  std::ranges::copy(values, array.values<T>().begin());
  return constant(array);
}

// For each row of tokens and each row of `grams`, its occurrences with gaps of up to `most_skipped` tokens.
Tensor occurrences(const Tensor& tokens, const Tensor& grams, int64_t most_skipped) {
  const int64_t n = *grams.shape()[1].as_int();
  const Expr length = tokens.shape()[1];
  return compute({tokens.shape()[0], grams.shape()[0]}, [&](const Expr& row, const Expr& gram) {
    const Axis skipped = reduce_axis(n == 1 ? Expr(1) : min(most_skipped, length) + 1);
    const Axis start = reduce_axis(length);
    Expr matches = start + ((n - 1) * (skipped + 1)) < length;
    for (int64_t k = 0; k < n; ++k) matches = matches && tokens(row, start + (k * (skipped + 1))) == grams(gram, k);
    return sum(cast(DType::f32, matches), {skipped, start});
  });
}

Tensors tf_idf_vectorizer(const Node& node) {
  const Tensor x = node.input(0);
  if (x.rank() != 1 && x.rank() != 2) throw Error("its input must have one or two axes");
  const Tensor tokens = x.rank() == 1 ? op::expand_dims(x, {0}) : x;
  const auto pool = node.attribute<Integers>("pool_int64s");
  const auto columns = node.attribute<Integers>("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0) throw Error("its ngram_indexes are empty or negative");
  auto starts = node.attribute<Integers>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) throw Error("its ngram_counts do not divide its pool");

  Tensors counts;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    const Integers part(pool.begin() + starts[n - 1], pool.begin() + starts[n]);
    const Tensor grams = op::reshape(listed_constant(part), {std::ssize(part) / n, n});
    const bool is_counted = !part.empty() && n >= node.attribute<int64_t>("min_gram_length") &&
                            n <= node.attribute<int64_t>("max_gram_length");
    counts.push_back(is_counted ? occurrences(tokens, grams, node.attribute<int64_t>("max_skip_count"))
                                : op::full({tokens.shape()[0], grams.shape()[0]}, 0, DType::f32));
  }
  Tensor found = op::concat(counts, 1);
  const auto [is_capped, is_weighted] = choice<std::pair<bool, bool>>(
      node, "mode", {{"TF", {false, false}}, {"IDF", {true, true}}, {"TFIDF", {false, true}}});
  if (is_capped) found = op::minimum(found, 1);
  if (is_weighted && node.has_attribute("weights")) {
    found = op::multiply(found, op::cast(listed_constant(node.attribute<std::vector<double>>("weights")), DType::f32));
  }
  const Tensor zeros = op::full({tokens.shape()[0], cast(DType::i64, std::ranges::max(columns)) + 1}, 0, DType::f32);
  const Tensor places = op::broadcast_to(listed_constant(columns), found.shape());
  const Tensor y = op::scatter_elements(zeros, places, found, 1, {op::Combine::add});
  return {x.rank() == 1 ? op::flatten(y) : y};
}

}  // namespace

Operators ngram_operators() {
  return {{"TfIdfVectorizer",
           {tf_idf_vectorizer,
            {"max_gram_length", "max_skip_count", "min_gram_length", "mode", "ngram_counts", "ngram_indexes",
             "pool_int64s", "weights"}}}};
}

}  // namespace taut::importer
