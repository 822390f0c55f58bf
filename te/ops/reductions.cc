// Operators that reduce along axes.
#include "te/ops/call.h"

namespace taut::op {
namespace {

// One call of a plain reduction.
class Reduce : public Call {
 public:
  Reduce(std::string_view name, Kind kind, const Tensor& x, const std::vector<int64_t>& given,
         const ReductionOptions& options, Location where)
      : Call(name, {x}, where), x_(x), options_(options), reduced_(axes(given, x.rank())) {
    expect(kind, x);
    if (given.empty()) reduced_.flip();  // No axes stand for all.
  }

  // Gives the reduction of an element of x over the reduced axes.
  using Body = std::function<Expr(const Expr& element, const std::vector<Axis>& axes)>;
  Tensor stage(const Body& over_axes, std::string_view part = {}) const {
    const auto body = [&](const Tuple& i, const std::vector<Axis>& k) { return over_axes(x_(i), k); };
    return reduction(*this, x_.shape(), reduced_, options_, body, part);
  }

  // The operator, as the stages that `body` defines or as one reduction.
  Tensor define(const std::function<Tensor()>& body) const {
    return Call::define({{"axes", flagged(reduced_)}, {"keep_dims", options_.keep_dims}}, body);
  }
  Tensor define(const Body& over_axes) const {
    return define([&] { return stage(over_axes); });
  }

  // The number of elements that go into each result.
  Expr count() const {
    Tuple extents;
    for (const int64_t d : flagged(reduced_)) extents.push_back(x_.shape()[d]);
    return product_of(extents);
  }

 private:
  Tensor x_;
  ReductionOptions options_;
  std::vector<bool> reduced_;
};

}  // namespace

Tensor reduce_sum(const Tensor& x, const std::vector<int64_t>& axes, const ReductionOptions& options, Location where) {
  return Reduce("reduce_sum", Kind::numbers, x, axes, options, where)
      .define([](const Expr& element, const std::vector<Axis>& k) { return sum(element, k); });
}

Tensor reduce_prod(const Tensor& x, const std::vector<int64_t>& axes, const ReductionOptions& options, Location where) {
  const Reducer times(1, [](const Expr& a, const Expr& b) { return a * b; }, Algebra::commutative);
  return Reduce("reduce_prod", Kind::numbers, x, axes, options, where)
      .define([&](const Expr& element, const std::vector<Axis>& k) {
        return reduce(times, widened(element), k, {.result = x.dtype()});
      });
}

Tensor reduce_mean(const Tensor& x, const std::vector<int64_t>& axes, const ReductionOptions& options, Location where) {
  const Reduce call("reduce_mean", Kind::floats, x, axes, options, where);
  return call.define([&] {
    const Tensor total =
        call.stage([](const Expr& e, const std::vector<Axis>& k) { return sum(widened(e), k); }, "sum");
    const Expr count = taut::cast(total.dtype(), call.count());
    return call.compute(total.shape(), [&](const Tuple& i) { return taut::cast(x.dtype(), total(i) / count); });
  });
}

Tensor reduce_max(const Tensor& x, const std::vector<int64_t>& axes, const ReductionOptions& options, Location where) {
  return Reduce("reduce_max", Kind::any, x, axes, options, where)
      .define([](const Expr& element, const std::vector<Axis>& k) { return taut::reduce_max(element, k); });
}

Tensor reduce_min(const Tensor& x, const std::vector<int64_t>& axes, const ReductionOptions& options, Location where) {
  return Reduce("reduce_min", Kind::any, x, axes, options, where)
      .define([](const Expr& element, const std::vector<Axis>& k) { return taut::reduce_min(element, k); });
}

}  // namespace taut::op
