// Random cases against enumeration. TAUT_REGION_COUNT=2000 runs more of them, from TAUT_REGION_SEED on.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "bound/plan.h"
#include "tests/bound/property_case.h"
#include "tests/support/interpreter.h"
#include "tests/support/seeds.h"
#include "tests/support/testing.h"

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

struct Ideal {
  int64_t held = 0, computed = 0, tightest_box = 1;
};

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

// One for each read and each iteration of the inner loops that may move it.
int64_t slots_for_output(const RegionCase& random) {
  int64_t total = 0;
  for (const Read& read : random.readers[0].reads) {
    int64_t slots = 1;
    for (const ModelLoop& loop : std::span(random.loops).subspan(random.outer)) {
      const auto moves = [&](const Expr& index) { return detail::share_variable(index, loop.value); };
      if (std::ranges::any_of(read.indices, moves)) slots *= loop.extent;
    }
    total += slots;
  }
  return total;
}

int64_t reads_per_element(const Reader& reader) {
  int64_t reads = std::ssize(reader.reads);
  for (const int64_t window : std::span(reader.extents).subspan(reader.tensor.rank())) reads *= window;
  return reads;
}

bool isl_gave_up(const Region& region) {
  return std::ranges::any_of(region->notes, [](const std::string& note) { return note.find("isl") != note.npos; });
}

class Ratios {
 public:
  void add(int64_t actual, int64_t ideal) {
    const double ratio = static_cast<double>(actual) / static_cast<double>(ideal);
    logarithms_ += std::log(ratio);
    worst_ = std::max(worst_, ratio);
    ++count_;
  }
  int count() const { return count_; }
  double geometric_mean() const { return std::exp(logarithms_ / std::max(count_, 1)); }
  std::string text() const { return fmt::format("{:.3f}x (worst {:.1f}x)", geometric_mean(), worst_); }

 private:
  double logarithms_ = 0, worst_ = 1;
  int count_ = 0;
};

struct Waste {
  Ratios held, computed;
};

struct Tally {
  Waste one_read, others;
  int out_of_operations = 0, undecided = 0;
};

void check(const RegionCase& random, Tally& tally) {
  const Schedule& s = random.schedule;
  const Bounds bounds = infer_bound(s);
  SCOPED_TRACE(printed(s) + printed(bounds));
  ASSERT_TRUE(matches_reference(s, random.arguments, random.given));
  tally.undecided += verify_bounds(bounds).proved() ? 0 : 1;

  const Kernel kernel = build(s, random.arguments, {.checked = true});
  kernel.run(arrays_for(random.arguments, random.given));
  const Explanation explanation = explain(s);
  const std::vector<Needs> needs = enumerate(random);

  Ideal all_ideal;
  int64_t all_held = 0, all_computed = 0, slots = slots_for_output(random);
  for (size_t k = 0; k < needs.size(); ++k) {
    const Tensor& source = random.readers[k].source;
    const Region region = bounds.region(source);
    const Ideal ideal = ideal_of(needs[k], source.rank());
    const int64_t held = *region.allocated_elements().as_int(), computed = evaluations_in(kernel, source);
    const StageExplanation& explained = explanation.stage(source);

    EXPECT_GE(held, ideal.held);
    EXPECT_LE(held, slots) << source.name() << " holds more than a slot per read";
    tally.out_of_operations += isl_gave_up(region) ? 1 : 0;
    // Further down a chain, the promise is about what the reader computes, which may be more than it needs.
    if (k == 0 && !explained.depends_on_data && !isl_gave_up(region)) {
      EXPECT_LE(held, std::max<int64_t>(ideal.tightest_box, 1)) << source.name() << " holds more than the tightest box";
    }
    if (!explained.depends_on_data) {
      EXPECT_EQ(explained.computed, computed) << source.name();
      EXPECT_TRUE(k > 0 || (explained.most_read == ideal.held && explained.read == ideal.computed)) << explanation;
    }

    if (k + 1 < needs.size()) slots = std::max<int64_t>(held, 1) * reads_per_element(random.readers[k + 1]);
    all_held += held;
    all_computed += computed;
    all_ideal.held += ideal.held;
    all_ideal.computed += ideal.computed;
  }

  if (all_ideal.held == 0) return;
  Waste& waste = random.readers.size() == 1 && random.readers[0].reads.size() == 1 ? tally.one_read : tally.others;
  waste.held.add(all_held, all_ideal.held);
  waste.computed.add(all_computed, all_ideal.computed);
}

TEST(RandomRegions, AreRightAndKeepThePromise) {
  const Seeds seeds = seeds_from_environment("TAUT_REGION", 120);
  Tally tally;
  for (int64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(check(random_region_case(seed), tally));
  }

  for (const auto& [name, waste] : {std::pair{"one read", tally.one_read}, {"several reads or stages", tally.others}}) {
    fmt::print("{} cases with {} hold {} and compute {} the ideal\n", waste.held.count(), name, waste.held.text(),
               waste.computed.text());
  }
  fmt::print("isl gave up on {} regions; verify_bounds left {} cases undecided\n", tally.out_of_operations,
             tally.undecided);
  if (seeds.count < 100) return;
  EXPECT_LE(tally.one_read.held.geometric_mean(), 1.10);
  EXPECT_LE(tally.one_read.computed.geometric_mean(), 1.10);
}

}  // namespace
}  // namespace taut::test
