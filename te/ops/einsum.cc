// Sums of products in Einstein's notation. One loop over all the labels would multiply their extents together, so the
// operands are contracted two at a time, and each stage is a product such as `matmul` makes:
//
//   "ij,jk,k->i"    becomes    t(j) = sum over k of b(j, k) * c(k)    and    y(i) = sum over j of a(i, j) * t(j)
#include <taut/ops_math.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "te/ops/call.h"

namespace taut::op {
namespace {

// A label is a letter, or a negative number for an axis under an ellipsis: -1 is its last.
using Labels = std::vector<int>;

// An operand, or what a contraction has made.
struct Labelled {
  Tensor tensor;
  Labels labels;

  // Along an axis of extent 1 it is the same for each value of the label.
  bool varies_along(int d) const { return tensor.shape()[d].as_int() != 1; }
};

class Einsum : public Call {
 public:
  Einsum(std::string_view equation, const std::vector<Tensor>& operands, Location where)
      : Call("einsum", operands, where), equation_(equation) {
    std::erase(equation_, ' ');
    const size_t arrow = equation_.find("->");
    const std::string left = equation_.substr(0, arrow);
    if (std::ranges::count(left, ',') + 1 != std::ssize(operands)) {
      refuse_equation(fmt::format("does not have a term for each of the {} operands", operands.size()));
    }
    type_ = operands[0].dtype();
    size_t start = 0;
    for (const Tensor& operand : operands) {
      expect(Kind::numbers, operand);
      type_ = common_type(type_, operand.dtype());
      const std::string term = left.substr(start, left.find(',', start) - start);
      start += term.size() + 1;
      add_operand(operand, term);
    }
    read_result(arrow == std::string::npos ? implicit_result(left) : equation_.substr(arrow + 2));
  }

  Tensor define() {
    return Call::define({{"equation", equation_}}, [&] {
      // A label that only one operand has is summed before anything multiplies it.
      for (size_t a = 0; a < factors_.size() && factors_.size() > 1; ++a) {
        if (needed_after({a}).size() < labels_of({a}).size()) factors_[a] = contracted({a});
      }
      while (factors_.size() > 2) {
        const std::vector<size_t> pair = cheapest_pair();
        factors_[pair[0]] = contracted(pair);
        factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(pair[1]));
      }
      return stage(factors_.size() == 1 ? Group{0} : Group{0, 1}, result_, type_, {});
    });
  }

 private:
  using Group = std::vector<size_t>;  // Positions among the factors.

  [[noreturn]] void refuse_equation(const std::string& cause) const {
    refuse(fmt::format("the equation \"{}\" {}", equation_, cause), "write it as in \"...ij,...jk->...ik\"");
  }

  // The labels of a term in which an ellipsis stands for this many axes.
  Labels labels_in(std::string_view term, int hidden) const {
    const size_t dots = term.find("...");
    Labels labels;
    for (size_t at = 0; at < term.size(); at += at == dots ? 3 : 1) {
      const bool is_letter = (term[at] >= 'a' && term[at] <= 'z') || (term[at] >= 'A' && term[at] <= 'Z');
      if (is_letter) labels.push_back(term[at]);
      if (!is_letter && at != dots) refuse_equation("has more in a term than letters and one ellipsis");
      for (int d = -hidden; d < 0 && at == dots; ++d) labels.push_back(d);
    }
    return labels;
  }

  void add_operand(const Tensor& operand, const std::string& term) {
    const int hidden = operand.rank() - static_cast<int>(labels_in(term, 0).size());
    const Labelled& factor = factors_.emplace_back(Labelled{operand, labels_in(term, hidden)});
    if (std::ssize(factor.labels) != operand.rank()) {
      refuse_equation(fmt::format("has the term \"{}\" for an operand of rank {}", term, operand.rank()));
    }
    most_hidden_ = std::max(most_hidden_, hidden);
    for (int d = 0; d < operand.rank(); ++d) {
      const int label = factor.labels[d];
      const std::string what = label < 0 ? "two extents under the ellipsis" : fmt::format("two extents of {:c}", label);
      const Expr& own = operand.shape()[d];
      // A diagonal does not broadcast.
      same_extent(operand.shape()[std::ranges::find(factor.labels, label) - factor.labels.begin()], own, what);
      Expr& extent = extents_.try_emplace(label, own).first->second;
      if (!factor.varies_along(d) || extent.same_as(own)) continue;
      const Expr agreed = extent.as_int() == 1 ? own : same_extent(extent, own, what);
      // The check is in the loops, which must run even if one of two sizes is 0.
      Expr& reach = reaches_.try_emplace(label, agreed).first->second;
      reach = extent.as_int() == 1 || agreed.as_int() > 0 ? agreed : max(reach, max(extent, own));
      extent = agreed;
    }
  }

  // Without an arrow the result has the ellipsis, and then the letters that occur once, in alphabetical order.
  static std::string implicit_result(const std::string& left) {
    std::string once;
    std::ranges::copy_if(left, std::back_inserter(once),
                         [&](char c) { return c != ',' && std::ranges::count(left, c) == 1; });
    std::ranges::sort(once);
    return "..." + once;
  }

  void read_result(const std::string& term) {
    result_ = labels_in(term, most_hidden_);
    for (const int label : result_) {
      if (!extents_.contains(label)) refuse_equation(fmt::format("has {:c} in its result and in no operand", label));
      if (std::ranges::count(result_, label) > 1) refuse_equation(fmt::format("has {:c} twice in its result", label));
    }
  }

  // Those along which a group varies, once each and in the order in which they occur.
  Labels labels_of(const Group& group) const {
    Labels labels;
    for (const size_t a : group) {
      for (int d = 0; d < factors_[a].tensor.rank(); ++d) {
        const int label = factors_[a].labels[d];
        if (factors_[a].varies_along(d) && std::ranges::count(labels, label) == 0) labels.push_back(label);
      }
    }
    return labels;
  }

  // Those of them that the result or another factor has.
  Labels needed_after(const Group& group) const {
    std::set<int> needed(result_.begin(), result_.end());
    for (size_t a = 0; a < factors_.size(); ++a) {
      if (std::ranges::count(group, a) > 0) continue;
      for (const int label : labels_of({a})) needed.insert(label);
    }
    Labels labels = labels_of(group);
    std::erase_if(labels, [&](int label) { return !needed.contains(label); });
    return labels;
  }

  // The two with the fewest multiplications, where a symbolic size counts as 1,000.
  Group cheapest_pair() const {
    std::pair<double, Group> best;
    for (size_t b = 1; b < factors_.size(); ++b) {
      for (size_t a = 0; a < b; ++a) {
        double cost = 1;
        for (const int label : labels_of({a, b})) {
          cost *= static_cast<double>(extents_.at(label).as_int().value_or(1000));
        }
        if (best.second.empty() || cost < best.first) best = {cost, {a, b}};
      }
    }
    return best.second;
  }

  Labelled contracted(const Group& group) const {
    const Labels kept = needed_after(group);
    return {stage(group, kept, working_type(type_), "part"), kept};
  }

  // The product of a group, summed over the labels that are not kept.
  Tensor stage(const Group& group, const Labels& kept, DType type, std::string_view part) const {
    Tuple shape;
    for (const int label : kept) shape.push_back(extents_.at(label));
    const auto element = [&](const Tuple& i) {
      std::map<int, Expr> index;
      for (size_t d = 0; d < kept.size(); ++d) index[kept[d]] = i[d];
      std::vector<Axis> summed;
      for (const int label : labels_of(group)) {
        if (index.contains(label)) continue;
        const Expr extent = (reaches_.contains(label) ? reaches_ : extents_).at(label);
        index[label] = summed.emplace_back(reduce_axis(extent, label < 0 ? "k" : fmt::format("{:c}", label)));
      }
      Expr product;
      for (const size_t a : group) {
        const auto& [tensor, labels] = factors_[a];
        Tuple at;
        for (int d = 0; d < tensor.rank(); ++d) at.push_back(factors_[a].varies_along(d) ? index.at(labels[d]) : 0);
        const Expr value = taut::cast(working_type(type_), checked(tensor(at)));
        product = product.defined() ? product * value : value;
      }
      return summed.empty() ? taut::cast(type, product) : sum(product, summed, {.result = type});
    };
    return compute(shape, element, part);
  }

  std::string equation_;
  DType type_ = DType::f32;
  std::vector<Labelled> factors_;
  Labels result_;
  int most_hidden_ = 0;
  std::map<int, Expr> extents_;
  std::map<int, Expr> reaches_;  // How far a sum over a label goes, where its extents may differ.
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands, Location where) {
  return Einsum(equation, operands, where).define();
}

}  // namespace taut::op
