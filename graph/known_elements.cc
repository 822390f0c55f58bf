// A model computes its shapes with ordinary operators, and the importer needs their values at once. For x of (n, 6):
//
//   concat(gather(shape_of(x), [0]), [2, 3])    has the elements    n, 2, 3
//
// Small stages are folded symbolically, element by element, so that sizes stay symbolic. What that cannot do is
// compiled and run, which takes constants alone. Data stays a read, of the first stage that is no longer just shape
// arithmetic, until the importer says what stands for it:
//
//   concat([1], cast(reduce_sum(durations)) * 2)    has the elements    1, cast(0) * 2    and then    1, length * 2
#include "graph/known_elements.h"

#include "graph/cut.h"
#include "graph/size_values.h"
#include "te/expr/print.h"
#include "te/tensor/definition.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

// The most elements of a tensor that is folded, times the values that each of them reduces.
constexpr int64_t most_folded_points = 4096;
// Beyond these, a tensor with data in it is no shape.
constexpr int64_t most_elements_with_data = 16;
constexpr int deepest_with_data = 16;

// None if an extent is symbolic, or if there are too many to fold.
std::optional<int64_t> count_points(const std::vector<Expr>& extents) {
  int64_t count = 1;
  for (const Expr& extent : extents) {
    const int64_t known = extent.as_int().value_or(INT64_MAX);
    if (known > most_folded_points || count * known > most_folded_points) return {};
    count *= known;
  }
  return count;
}

// The index of the point with this number in row-major order. The extents are constants.
std::vector<Expr> index_at(int64_t position, const std::vector<Expr>& extents) {
  std::vector<Expr> index(extents.size());
  for (size_t d = extents.size(); d-- > 0;) {
    index[d] = integer(position % extents[d]->payload);
    position /= extents[d]->payload;
  }
  return index;
}

std::vector<Tensor> sources_of(const Tensor& tensor) { return tensor->formula.sources(); }

// The number of the element that a read takes. None unless it is a constant, and lies in the tensor.
std::optional<int64_t> position_read(const Expr& read) {
  const std::vector<Expr> indices = indices_of(read);
  int64_t position = 0;
  for (size_t d = 0; d < indices.size(); ++d) {
    const int64_t index = indices[d].as_int().value_or(-1);
    const int64_t extent = tensor_of(read).shape()[d].as_int().value_or(0);
    if (index < 0 || index >= extent) return {};
    position = (position * extent) + index;
  }
  return position;
}

Expr read_at(const Tensor& tensor, int64_t position) { return read(tensor, index_at(position, tensor.shape())); }

// Whether all its data is integers that could each become a size.
bool is_shape_arithmetic(const Expr& element) {
  const auto could_be_size = [](const Expr& read) { return is_integer(read->type) && position_read(read); };
  return element->depth <= deepest_with_data && !element->has_call && !element->has_check &&
         std::ranges::all_of(find_all({element}, Op::read), could_be_size);
}

[[noreturn]] void refuse_unknown(const Tensor& tensor, const std::string& reason) {
  throw Error(fmt::format("\"{}\" must be known before the model runs, but {}", tensor.name(), reason));
}

std::vector<Expr> reads_of_all(const Tensor& tensor) {
  const std::optional<int64_t> count = count_points(tensor.shape());
  if (!count) refuse_unknown(tensor, fmt::format("has more than the limit of {} elements", most_folded_points));
  std::vector<Expr> reads;
  for (int64_t n = 0; n < *count; ++n) reads.push_back(read_at(tensor, n));
  return reads;
}

}  // namespace

// A read that cannot be folded stays, since a select may yet drop it.
Expr KnownElements::fold_read(const Expr& read) const {
  const Tensor source = tensor_of(read);
  const std::optional<int64_t> position = position_read(read);
  if (!position) return read;
  if (const std::optional<std::vector<Expr>>& folded = folded_.at(source)) {
    return with_learnt({(*folded)[*position]})[0];
  }
  // A constant may be too large to fold, and can still be read.
  const auto* constant = source->formula.as<Formula::Constant>();
  const Expr number = constant ? number_at(constant->data, *position) : Expr();
  return number.defined() ? number : with_learnt({read_at(source, *position)})[0];
}

std::vector<Expr> KnownElements::with_learnt(const std::vector<Expr>& elements) const {
  const auto learnt = [&](const Expr& e) {
    const auto found = e->op == Op::read ? learnt_.find(with_guard(e, boolean(true))) : learnt_.end();
    return found == learnt_.end() ? e : found->second;
  };
  return bottom_up(learnt, [](const Expr& e) { return !e->has_data; })(elements);
}

std::optional<std::vector<Expr>> KnownElements::fold(const Tensor& tensor) const {
  const Formula& formula = tensor->formula;
  const bool reduces = formula.is<Formula::Reduction>() && is_true(formula.where());
  if (!reduces && !formula.is<Formula::Map>() && !formula.is<Formula::Constant>()) return {};

  // A point is an element, together with one value of each reduction axis.
  std::vector<Expr> variables = as_exprs(formula.axes);
  std::vector<Expr> extents = tensor.shape();
  for (const ReduceRange& range : formula.ranges()) {
    if (range.begin.as_int() != 0) return {};
    variables.push_back(range.axis);
    extents.push_back(range.extent());
  }
  const std::optional<int64_t> count = count_points(tensor.shape());
  const std::optional<int64_t> points = count_points(extents);
  if (!count || !points) return {};

  const auto values_at = [&](int64_t point) {
    Rewriter fold_reads = bottom_up([&](const Expr& e) { return e->op == Op::read ? fold_read(e) : e; });
    return fold_reads(substitution(pair_up(variables, index_at(point, extents)))(formula.values()));
  };
  const auto element_at = [&](int64_t n) {
    if (const auto* constant = formula.as<Formula::Constant>()) return number_at(constant->data, n);
    if (!reduces) return values_at(n)[tensor.result()];
    std::vector<Expr> state = formula.combiner().identity;
    const int64_t each = *points / *count;
    for (int64_t k = 0; k < each; ++k) state = formula.combiner().apply(state, values_at((n * each) + k));
    return formula.combiner().results(state)[tensor.result()];
  };
  const Facts facts;
  std::vector<Expr> elements;
  for (int64_t n = 0; n < *count; ++n) {
    const Expr element = element_at(n);
    if (!element.defined()) return {};
    elements.push_back(facts.simplify(element));
    if (!elements.back()->has_data) continue;
    if (*count > most_elements_with_data || *points > *count) return {};
    if (!is_shape_arithmetic(elements.back())) elements.back() = read_at(tensor, n);
  }
  return elements;
}

std::vector<Expr> KnownElements::of(const Tensor& tensor, const ReadData& read_data) {
  for (const Expr& size : find_all(tensor.shape(), Op::variable)) {
    refuse_unknown(tensor, fmt::format("cannot be worked out unless the size {} is given", size));
  }
  const auto untried_sources = [&](const Tensor& stage) {
    return folded_.contains(stage) ? std::vector<Tensor>() : sources_of(stage);
  };
  for (const Tensor& stage : producers_first({tensor}, untried_sources)) {
    if (!folded_.contains(stage)) folded_.emplace(stage, fold(stage));
  }
  std::optional<std::vector<Expr>>& folded = folded_.at(tensor);
  std::vector<Expr> elements = with_learnt(folded ? *folded : reads_of_all(tensor));
  if (const std::vector<Expr> reads = find_all(elements, Op::read); !reads.empty()) {
    const KernelNeeds needs = needs_of({tensor});
    if (needs.placeholders.empty() && needs.sizes.empty()) return *(folded = compile_and_run(tensor));
    std::vector<DataElement> unknown;
    for (const Expr& read : reads) unknown.push_back({tensor_of(read), *position_read(read)});
    const std::vector<Expr> values = read_data ? read_data(unknown) : std::vector<Expr>();
    if (values.empty()) {
      refuse_unknown(tensor, needs.placeholders.empty()
                                 ? fmt::format("cannot be worked out unless the size {} is given", needs.sizes[0])
                                 : fmt::format("depends on the input \"{}\"", needs.placeholders[0].name()));
    }
    for (size_t k = 0; k < reads.size(); ++k) learnt_.emplace(with_guard(reads[k], boolean(true)), values[k]);
    elements = with_learnt(elements);
  }
  for (Expr& element : elements) element = as_constant(Facts().simplify(element));
  return elements;
}

}  // namespace taut::detail
