// op::topk, as ordinary stages. The values become unsigned keys of which the least comes first. From a long line the k
// least keys are first selected, in the order of their positions, so that only those are sorted:
//
//   keys    5 2 7 2 9 5 1    k = 4    the fourth least is 5    selected    2 2 1 5    sorted    1 2 2 5
//
// No step branches on the data, and each takes time in proportion to the line's length times the bits of a key.
#include <taut/recur.h>

#include "te/ops/call.h"

namespace taut::op {
namespace {

// Comparing each key with every other takes no rounds and vectorizes well. Up to these lengths that is faster than to
// select first, and than to sort bit by bit.
constexpr int64_t longest_unselected = 64;
constexpr int64_t longest_counted = 1024;

DType unsigned_like(DType type) {
  if (byte_size(type) == 1) return DType::u8;
  if (byte_size(type) == 2) return DType::u16;
  return byte_size(type) == 4 ? DType::u32 : DType::u64;
}

// Keys are in the order of their values. Both zeros have one key, and every NaN has the greatest.
Expr ascending_key(const Expr& value) {
  const DType type = unsigned_like(value.dtype());
  const Expr sign = taut::cast(type, uint64_t{1} << ((8 * byte_size(type)) - 1));
  if (value.dtype() == DType::boolean || is_unsigned(value.dtype())) return taut::cast(type, value);
  const Expr bits = bitcast(type, value);
  if (is_integer(value.dtype())) return bits ^ sign;
  return select(value != value, highest(type), select(value < 0, ~bits, bits | sign));
}

// The stages that rank the lines of a tensor of keys along one axis.
class Lines {
 public:
  Lines(const Call& call, const Tensor& keys, int along, Location where)
      : call_(call),
        keys_(keys),
        along_(along),
        length_(keys.shape()[along]),
        bits_(8 * byte_size(keys.dtype())),
        // Narrow positions fill as many lanes as the keys of f32 values do.
        counter_(length_.as_int().value_or(INT64_MAX) <= INT32_MAX ? DType::i32 : DType::i64),
        where_(where) {}

  // The positions of the k least keys of each line, least first. Equal keys keep their order.
  Element least(const Expr& k) const {
    const bool is_short = length_.as_int().value_or(INT64_MAX) <= longest_unselected;
    if (is_short || k.same_as(length_)) return positions_in(sorted());
    const Element chosen = positions_in(selected(k));
    const Tensor few = call_.compute(
        replaced(keys_.shape(), along_, k), [&](const Tuple& i) { return call_.checked(keys_(at(i, chosen(i)))); },
        "selected");
    const Lines rest(call_, few, along_, where_);
    return [chosen, order = rest.positions_in(rest.sorted()), along = along_](const Tuple& i) {
      return chosen(replaced(i, along, order(i)));
    };
  }

 private:
  Tuple at(const Tuple& i, const Expr& position) const { return replaced(i, along_, position); }
  Expr own_position(const Tuple& i) const { return taut::cast(counter_, i[along_]); }

  // Reads a tensor of positions. The compiler cannot see that they lie inside the line, so this tells it.
  Element positions_in(const Tensor& positions) const {
    return [positions, last = length_ - 1](const Tuple& i) {
      return clamp(taut::cast(DType::i64, positions(i)), 0, last);
    };
  }

  // How often a condition holds in each line, with extent 1 along it.
  Tensor count_of(const Element& holds, std::string_view part) const {
    const auto body = [&](const Tuple& i, const std::vector<Axis>& k) {
      return sum(taut::cast(counter_, holds(i)), k);
    };
    return reduction(call_, keys_.shape(), call_.axes({along_}, keys_.rank()), {.keep_dims = true}, body, part);
  }

  // How often it holds before each position.
  Tensor count_before(const Element& holds, const std::string& part) const {
    const Reducer plus(0, [](const Expr& a, const Expr& b) { return a + b; }, Algebra::commutative);
    const auto value = [&](const Tuple& i) { return taut::cast(counter_, holds(i)); };
    return scan(keys_.shape(), along_, plus, value, {.exclusive = true}, "topk." + part, where_);
  }

  // The kth least key is the greatest number below which fewer than k keys lie. Each round finds one of its bits.
  Tensor kth_least(const Expr& k) const {
    const Tuple shape = at(keys_.shape(), 1);
    const auto round = [&](const Expr& t, const std::vector<Tensor>& found) {
      const Expr bit = taut::cast(keys_.dtype(), 1) << taut::cast(keys_.dtype(), bits_ - 1 - t);
      const auto trial = [&](const Tuple& i) { return found[0](at(i, 0)) | bit; };
      const Tensor below = count_of([&](const Tuple& i) { return keys_(i) < trial(i); }, "below");
      return call_.compute(shape, [&](const Tuple& i) { return select(below(i) < k, trial(i), found[0](i)); }, "bound");
    };
    return recur(bits_, full(shape, 0, keys_.dtype(), where_), round, {}, "topk.kth", where_)[0];
  }

  // The positions of the keys below the kth least, and then of the first that equal it. All the others go to a spare
  // slot at the end.
  Tensor selected(const Expr& k) const {
    const Tensor bound = kth_least(k);
    const Element is_below = [&](const Tuple& i) { return keys_(i) < bound(at(i, 0)); };
    const Element is_tied = [&](const Tuple& i) { return keys_(i) == bound(at(i, 0)); };
    const Tensor all_below = count_of(is_below, "all_below");
    const Tensor below = count_before(is_below, "below_before");
    const Tensor tied = count_before(is_tied, "tied_before");
    const auto write = [&](const Tuple& i) {
      const Expr slot = select(is_below(i), below(i), select(is_tied(i), all_below(at(i, 0)) + tied(i), k));
      return Update{at(i, clamp(slot, 0, k)), own_position(i)};
    };
    return scatter(full(at(keys_.shape(), k + 1), 0, counter_, where_), keys_.shape(), write, {}, "topk.slots", where_);
  }

  // The positions of all the keys of each line, least first.
  Tensor sorted() const {
    return length_.as_int().value_or(INT64_MAX) <= longest_counted ? sorted_by_counting() : sorted_by_bits();
  }

  // A key's rank is the number of keys that come before it.
  Tensor sorted_by_counting() const {
    const auto rank = [&](const Tuple& i) {
      const Axis j = reduce_axis(length_, "j");
      const Expr other = keys_(at(i, j));
      const Expr comes_first = other < keys_(i) || (other == keys_(i) && taut::cast(counter_, j) < own_position(i));
      return sum(taut::cast(counter_, comes_first), {j});
    };
    const Tensor ranks = call_.compute(keys_.shape(), rank, "ranks");
    const auto holder = [&](const Tuple& i) {
      const Axis j = reduce_axis(length_, "j");
      return sum(select(ranks(at(i, j)) == own_position(i), taut::cast(counter_, j), 0), {j});
    };
    return call_.compute(keys_.shape(), holder, "order");
  }

  // A radix sort. Round t moves the keys whose bit t is set behind the others, and keeps the order within both parts.
  Tensor sorted_by_bits() const {
    const auto round = [&](const Expr& t, const std::vector<Tensor>& order) {
      const Element position = positions_in(order[0]);
      const auto bit = [&](const Tuple& i) {
        return taut::cast(counter_, (keys_(at(i, position(i))) >> taut::cast(keys_.dtype(), t)) & 1);
      };
      const Tensor bits = call_.compute(keys_.shape(), bit, "bits");
      const Tensor zeros = count_of([&](const Tuple& i) { return 1 - bits(i); }, "zeros");
      const Tensor ones = count_before([&](const Tuple& i) { return bits(i); }, "ones_before");
      const auto write = [&](const Tuple& i) {
        // A product in place of a select, which would be a branch that no CPU can predict.
        const Expr among_zeros = own_position(i) - ones(i);
        const Expr slot = among_zeros + (bits(i) * (zeros(at(i, 0)) + ones(i) - among_zeros));
        return Update{at(i, clamp(taut::cast(DType::i64, slot), 0, length_ - 1)), order[0](i)};
      };
      return scatter(order[0], keys_.shape(), write, {}, "topk.moved", where_);
    };
    const Tensor unsorted = call_.compute(keys_.shape(), [&](const Tuple& i) { return own_position(i); }, "unsorted");
    return recur(bits_, unsorted, round, {}, "topk.order", where_)[0];
  }

  const Call& call_;
  Tensor keys_;
  int along_;
  Expr length_;
  int bits_;
  DType counter_;
  Location where_;
};

}  // namespace

std::pair<Tensor, Tensor> topk(const Tensor& x, const Expr& k, int64_t axis, const TopkOptions& options,
                               Location where) {
  Call call("topk", {x}, where);
  const int along = call.axis(axis, x.rank());
  const Expr extent = x.shape()[along];
  const Expr count = call.integer(k);
  call.expect(count >= 0 && count <= extent, "k is {}, but the axis has extent {}", {count, extent},
              "choose k from 0 to the extent");
  expect_index_type(call, options.index_type, extent);
  const Tuple shape = replaced(x.shape(), along, count);
  const auto body = [&] {
    const auto key = [&](const Tuple& i) {
      return options.order == Order::ascending ? ascending_key(x(i)) : ~ascending_key(x(i));
    };
    const Element position = Lines(call, call.compute(x.shape(), key, "keys"), along, where).least(count);
    const auto value = [&](const Tuple& i) { return call.checked(x(replaced(i, along, position(i)))); };
    const auto index = [&](const Tuple& i) { return call.checked(taut::cast(options.index_type, position(i))); };
    return std::vector{call.compute(shape, value, "values"), call.compute(shape, index, "indices")};
  };
  const TypedAttributes attributes{
      {"k", count}, {"axis", along}, {"order", options.order}, {"index_type", options.index_type}};
  const std::vector<Tensor> results = call.define_results(attributes, body);
  return {results[0], results[1]};
}

}  // namespace taut::op
