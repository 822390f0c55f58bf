// The public face of a plan: regions, and the table.
#include <fmt/ranges.h>
#include <taut/bounds.h>

#include <array>

#include "bound/plan.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut {

using namespace detail;

namespace {

using Row = std::array<std::string, 7>;

// For a box its first element. For slots the element of each, over the slots' coordinates.
std::string origin_text(const RegionData& region, Printer& print) {
  std::vector<std::string> runs;
  for (const Run& run : region.runs) {
    ExprMap values;
    for (const Dim& dim : run.dims) {
      values[dim.coordinate] = contains(run.indices, dim.coordinate) ? dim.origin : dim.origin + dim.coordinate;
    }
    runs.push_back(fmt::format("({})", fmt::join(print(Facts().simplify(substitution(values)(run.indices))), ", ")));
  }
  return fmt::format("{}{}", region.is_box ? "" : "slots ", fmt::join(runs, " and "));
}

Row row_of(const Realization& realization, Printer& print) {
  const RegionData& region = realization.region;
  const StageData& stage = *realization.stage;
  std::string place = stage.is_input() ? "input" : level_name(realization.computed);
  if (realization.stored != realization.computed) place += ", stored at " + level_name(realization.stored);
  std::vector<std::string> extents = print(region.extents);
  for (std::string& extent : extents) {
    extent = extent.find(' ') == std::string::npos ? extent : fmt::format("({})", extent);
  }
  return {stage.name(),
          place,
          origin_text(region, print),
          extents.empty() ? "scalar" : fmt::to_string(fmt::join(extents, " x ")),
          fmt::to_string(fmt::join(print(region.strides), ", ")),
          print(region.elements),
          print(Facts().simplify(region.elements * stage.definition->bytes_per_element()))};
}

void print_in_columns(std::ostream& out, const std::vector<Row>& rows) {
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t k = 0; k < row.size(); ++k) line += fmt::format("{:<{}}  ", row[k], widths[k]);
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace

const std::vector<Expr>& Region::extents() const { return (*this)->extents; }
const std::vector<Expr>& Region::strides() const { return (*this)->strides; }
Expr Region::allocated_elements() const { return (*this)->elements; }
bool Region::is_box() const { return (*this)->is_box; }

Region Bounds::region(const Tensor& tensor, Location where) const {
  const Plan& plan = *shared();
  const auto found = plan.realized.find(tensor.shared().get());
  if (found == plan.realized.end()) {
    const bool is_inlined = plan.schedule.stages.contains(tensor.shared().get());
    refuse(where, {.cause = fmt::format("{} has no region: it is {}", tensor.name(),
                                        is_inlined ? "inlined" : "not in this schedule"),
                   .hint = "ask about a stage that is stored"});
  }
  // A stage that is attached to one with several runs has a region in each of them.
  const auto size = [](const Realization* realization) {
    return Facts().constant_bounds(realization->region.elements).max;
  };
  return Region(std::shared_ptr<const RegionData>(shared(), &std::ranges::max(found->second, {}, size)->region));
}

std::ostream& operator<<(std::ostream& out, const Bounds& bounds) {
  Printer print;
  std::vector<Row> rows{{"stage", "at", "origin", "extents", "strides", "elements", "bytes"}};
  std::vector<std::string> notes;
  for (const StageData* stage : bounds->order) {
    if (stage->is_inlined()) {
      rows.push_back({stage->name(), "inline"});
      continue;
    }
    for (const Realization* realization : bounds->realized.at(stage->definition.get())) {
      rows.push_back(row_of(*realization, print));
      for (const std::string& note : realization->region.notes) notes.push_back(stage->name() + ": " + note);
    }
  }
  print_in_columns(out, rows);
  for (const std::string& binding : print.take_bindings()) out << "where " << binding << '\n';
  for (const std::string& note : notes) out << note << '\n';
  return out;
}

}  // namespace taut
