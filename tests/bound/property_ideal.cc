#include "tests/bound/property_ideal.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "tests/support/interpreter.h"

namespace taut::test {
namespace {

using Point = std::vector<int64_t>;
// For each iteration of the outer loops, the elements that it needs.
using Needs = std::map<Point, std::set<Point>>;

class Evaluator {
 public:
  Evaluator(const RegionCase& random, const Reader& reader) : reader_(reader) {
    for (const auto& [tensor, values] : random.given.inputs) environment_.tables.emplace(tensor, Table{values});
    for (const Read& read : reader.reads) {
      std::vector<Expr> roots = read.indices;
      roots.push_back(read.when);
      reads_.emplace_back(roots, environment_);
    }
    std::vector<Expr> loops;
    for (size_t l = 0; l < random.outer && &reader == random.readers.data(); ++l) {
      loops.push_back(random.loops[l].value);
    }
    iteration_.emplace(loops, environment_);
  }

  // Visits every point of the reader that starts with these coordinates.
  void for_each_point(Point point, const std::function<void()>& visit) {
    if (point.size() == reader_.axes.size()) {
      for (size_t d = 0; d < point.size(); ++d) environment_.variables[reader_.axes[d]] = {.integer = point[d]};
      return visit();
    }
    for (point.push_back(0); point.back() < reader_.extents[point.size() - 1]; ++point.back()) {
      for_each_point(point, visit);
    }
  }

  Point iteration() { return values_of(*iteration_); }

  void add_elements_read(std::set<Point>& elements) {
    for (Interpreter& read : reads_) {
      const Point values = values_of(read);
      if (values.back() != 0) elements.emplace(values.begin(), values.end() - 1);
    }
  }

 private:
  static Point values_of(Interpreter& interpreter) {
    Point values;
    for (const Scalar* value : interpreter.run()) values.push_back(value->integer);
    return values;
  }

  const Reader& reader_;
  Environment environment_;
  std::deque<Interpreter> reads_;
  std::optional<Interpreter> iteration_;
};

// One per reader, for its source.
std::vector<Needs> enumerate(const RegionCase& random) {
  std::vector<Needs> needs(random.readers.size());
  Evaluator output(random, random.readers[0]);
  output.for_each_point({}, [&] { output.add_elements_read(needs[0][output.iteration()]); });
  for (size_t k = 1; k < needs.size(); ++k) {
    Evaluator reader(random, random.readers[k]);
    for (const auto& [iteration, elements] : needs[k - 1]) {
      std::set<Point>& read = needs[k][iteration];
      for (const Point& element : elements) reader.for_each_point(element, [&] { reader.add_elements_read(read); });
    }
  }
  return needs;
}

Ideal ideal_of(const Needs& needs, int rank) {
  Ideal ideal;
  Point sides(rank);
  for (const auto& [iteration, elements] : needs) {
    ideal.held = std::max(ideal.held, std::ssize(elements));
    ideal.computed += std::ssize(elements);
    for (int d = 0; d < rank && !elements.empty(); ++d) {
      const auto [first, last] = std::ranges::minmax(elements, {}, [&](const Point& element) { return element[d]; });
      sides[d] = std::max(sides[d], last[d] - first[d] + 1);
    }
  }
  for (const int64_t side : sides) ideal.tightest_box *= side;
  return ideal;
}

}  // namespace

std::vector<Ideal> ideals_of(const RegionCase& random) {
  std::vector<Ideal> ideals;
  for (const Needs& needs : enumerate(random)) {
    ideals.push_back(ideal_of(needs, random.readers[ideals.size()].source.rank()));
  }
  return ideals;
}

}  // namespace taut::test
