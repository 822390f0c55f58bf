// Random cases against enumeration. TAUT_REGION_COUNT=2000 runs more of them, from TAUT_REGION_SEED on.
#include <fmt/format.h>

#include <cmath>

#include "bound/plan.h"
#include "tests/bound/property_case.h"
#include "tests/bound/property_ideal.h"
#include "tests/support/seeds.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

constexpr int64_t usual_case_count = 60;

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

  void add(int64_t all_held, int64_t all_computed, const Ideal& ideal) {
    held.add(all_held, ideal.held);
    computed.add(all_computed, ideal.computed);
  }
  void print(std::string_view cases) const {
    fmt::print("{} {} hold {} and compute {} the ideal\n", held.count(), cases, held.text(), computed.text());
  }
  double larger_mean() const { return std::max(held.geometric_mean(), computed.geometric_mean()); }
};

// The ideal of a case with a gather gains wherever the rows of its one table happen to overlap. A compiler cannot.
struct Tally {
  Waste all, without_gathers;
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
  const std::vector<Ideal> ideals = ideals_of(random);

  Ideal all_ideal;
  int64_t all_held = 0, all_computed = 0, slots = slots_for_output(random);
  for (size_t k = 0; k < ideals.size(); ++k) {
    const Tensor& source = random.readers[k].source;
    const Region region = bounds.region(source);
    const Ideal& ideal = ideals[k];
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

    if (k + 1 < ideals.size()) slots = std::max<int64_t>(held, 1) * reads_per_element(random.readers[k + 1]);
    all_held += held;
    all_computed += computed;
    all_ideal.held += ideal.held;
    all_ideal.computed += ideal.computed;
  }

  if (all_ideal.held == 0) return;
  tally.all.add(all_held, all_computed, all_ideal);
  if (random.given.inputs.empty()) tally.without_gathers.add(all_held, all_computed, all_ideal);
}

void check_cases_with(Reads reads) {
  const Seeds seeds = seeds_from_environment("TAUT_REGION", usual_case_count);
  Tally tally;
  for (int64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(check(random_region_case(seed, reads), tally));
  }

  tally.all.print("cases");
  tally.without_gathers.print("of them, without gathers,");
  fmt::print("isl gave up on {} regions; verify_bounds left {} cases undecided\n", tally.out_of_operations,
             tally.undecided);
  // The mean of a short run is at the mercy of its worst case.
  if (seeds.count < usual_case_count) return;
  const bool is_long = seeds.count >= 2000;
  EXPECT_LE(tally.all.larger_mean(), is_long ? 1.03 : 1.05);
  EXPECT_LE(tally.without_gathers.larger_mean(), is_long ? 1.02 : 1.04);
}

TEST(RandomRegions, WithOneReadAreRightAndTight) { check_cases_with(Reads::one); }
TEST(RandomRegions, WithSeveralReadsOrAChainAreRightAndTight) { check_cases_with(Reads::several); }

}  // namespace
}  // namespace taut::test
