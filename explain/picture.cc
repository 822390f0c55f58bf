// Draws a tensor as a matrix, twice: all of it, and a close-up of what is held.
//
// A Ruler lays out the rows or the columns that are on show, a FrameSide fits a ruler into some pixels, and a Frame of
// two sides paints each cell by the elements that fall in it.
#include "explain/picture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string_view>

namespace taut::detail {
namespace {

using Stretch = ElementSet::Stretch;

// In pixels.
constexpr double left_margin = 46, frame_width = 256, overview_height = 72, close_up_height = 120;
constexpr double smallest_cell = 2, largest_cell = 18, label_height = 16;

int64_t product_of(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>{});
}

// Calls `visit` with each row that the elements touch, and their columns in it.
template <class Visit>
void for_each_row(const ElementSet& elements, int64_t columns, Visit visit) {
  for (const auto& [begin, end] : elements.stretches()) {
    for (int64_t row = begin / columns; row * columns < end; ++row) {
      visit(row, Stretch{std::max<int64_t>(begin - row * columns, 0), std::min(end - row * columns, columns)});
    }
  }
}

// Lays rows or columns along a side of a picture. Long gaps between the stretches on show are cut short.
class Ruler {
 public:
  explicit Ruler(std::vector<Stretch> shown) : shown_(std::move(shown)) {
    int64_t occupied = 0;
    for (const auto& [begin, end] : shown_) occupied += end - begin;
    const int64_t longest_gap = std::max<int64_t>(occupied / (6 * std::ssize(shown_)), 2);
    for (size_t s = 0; s < shown_.size(); ++s) {
      const int64_t gap = s == 0 ? 0 : shown_[s].begin - shown_[s - 1].end;
      if (gap > longest_gap) cuts_.push_back({length_, length_ + longest_gap});
      places_.push_back(length_ + std::min(gap, longest_gap));
      length_ = places_.back() + shown_[s].end - shown_[s].begin;
    }
  }

  int64_t length() const { return length_; }
  int64_t first() const { return shown_.front().begin; }
  int64_t last() const { return shown_.back().end - 1; }
  const std::vector<Stretch>& cuts() const { return cuts_; }
  // Where a row or column that is on show lies along the ruler.
  int64_t place_of(int64_t index) const {
    const auto s = std::ranges::upper_bound(shown_, index, {}, &Stretch::begin) - shown_.begin() - 1;
    return places_[s] + index - shown_[s].begin;
  }

 private:
  std::vector<Stretch> shown_, cuts_;
  std::vector<int64_t> places_;
  int64_t length_ = 0;
};

// A ruler at a size. Where elements would be too small to see, a cell stands for several.
struct FrameSide {
  FrameSide(Ruler laid_out, double room)
      : ruler(std::move(laid_out)),
        cells(std::min(ruler.length(), static_cast<int64_t>(room / smallest_cell))),
        cell_size(std::min(room / static_cast<double>(cells), largest_cell)) {}

  int64_t cell_at(int64_t place) const { return static_cast<int64_t>(Wide{place} * cells / ruler.length()); }
  int64_t first_place_in(int64_t cell) const {
    return static_cast<int64_t>((Wide{cell} * ruler.length() + cells - 1) / cells);
  }
  double pixel_at(int64_t place) const {
    return pixels() * static_cast<double>(place) / static_cast<double>(ruler.length());
  }
  double pixels() const { return cell_size * static_cast<double>(cells); }
  bool shows_single_elements() const { return cells == ruler.length() && cell_size >= 4; }

  Ruler ruler;
  int64_t cells;
  double cell_size;
};

std::string rectangle(double x, double y, double width, double height) {
  return fmt::format("M{:.4g} {:.4g}h{:.4g}v{:.4g}h{:.4g}z", x, y, width, height, -width);
}

std::string path(std::string_view name, const std::string& outline) {
  return outline.empty() ? "" : fmt::format(R"(<path class="{}" d="{}"/>)", name, outline);
}

std::string label(double x, double y, std::string_view anchor, int64_t index) {
  return fmt::format(R"(<text x="{:.4g}" y="{:.4g}" text-anchor="{}">{}</text>)", x, y, anchor, index);
}

class Frame {
 public:
  Frame(FrameSide rows, FrameSide columns) : rows_(std::move(rows)), columns_(std::move(columns)) {}

  double height() const { return rows_.pixels() + label_height; }

  std::string draw(const Snapshot& snapshot, int64_t columns, double top) const {
    return fmt::format(R"svg(<g transform="translate({} {:.4g})">{}{}{}{}{}</g>)svg", left_margin, top,
                       path("tensor", rectangle(0, 0, columns_.pixels(), rows_.pixels())), paint(snapshot, columns),
                       path("gap", cuts()), path("grid", grid()), labels());
  }

 private:
  // How many of the elements lie in each cell.
  std::vector<int64_t> tally(const ElementSet& elements, int64_t columns) const {
    std::vector<int64_t> counts(rows_.cells * columns_.cells);
    for_each_row(elements, columns, [&](int64_t row, const Stretch& stretch) {
      const int64_t y = rows_.cell_at(rows_.ruler.place_of(row));
      const int64_t begin = columns_.ruler.place_of(stretch.begin), end = begin + stretch.end - stretch.begin;
      for (int64_t x = columns_.cell_at(begin); x <= columns_.cell_at(end - 1); ++x) {
        counts[y * columns_.cells + x] +=
            std::min(end, columns_.first_place_in(x + 1)) - std::max(begin, columns_.first_place_in(x));
      }
    });
    return counts;
  }

  // Neighbours of one colour in a row make one rectangle, and all of one colour make one path, to keep the page small.
  std::string paint(const Snapshot& snapshot, int64_t columns) const {
    const std::vector<int64_t> read = tally(snapshot.read, columns), computed = tally(snapshot.computed, columns),
                               held = tally(snapshot.held, columns);
    const auto colour_of = [&](int64_t y, int64_t x) -> std::string_view {
      const int64_t cell = y * columns_.cells + x;
      if (read[cell] > 0) return read[cell] == held[cell] ? "read" : "partly";
      return computed[cell] > 0 ? "computed" : held[cell] > 0 ? "held" : "";
    };

    std::map<std::string_view, std::string> outlines;
    for (int64_t y = 0; y < rows_.cells; ++y) {
      for (int64_t x = 0, end = 0; x < columns_.cells; x = end) {
        while (end < columns_.cells && colour_of(y, end) == colour_of(y, x)) ++end;
        outlines[colour_of(y, x)] +=
            rectangle(static_cast<double>(x) * columns_.cell_size, static_cast<double>(y) * rows_.cell_size,
                      static_cast<double>(end - x) * columns_.cell_size, rows_.cell_size);
      }
    }
    std::string paths;
    for (const auto& [colour, outline] : outlines) paths += colour.empty() ? "" : path(colour, outline);
    return paths;
  }

  // Only cuts that are wide enough to see.
  std::string cuts() const {
    std::string outline;
    for (const auto& [begin, end] : rows_.ruler.cuts()) {
      const double y = rows_.pixel_at(begin), size = rows_.pixel_at(end) - y;
      if (size >= 1) outline += rectangle(0, y, columns_.pixels(), size);
    }
    for (const auto& [begin, end] : columns_.ruler.cuts()) {
      const double x = columns_.pixel_at(begin), size = columns_.pixel_at(end) - x;
      if (size >= 1) outline += rectangle(x, 0, size, rows_.pixels());
    }
    return outline;
  }

  std::string grid() const {
    std::string lines;
    for (int64_t y = 1; y < rows_.cells && rows_.shows_single_elements(); ++y) {
      lines += fmt::format("M0 {:.4g}h{:.4g}", rows_.pixel_at(y), columns_.pixels());
    }
    for (int64_t x = 1; x < columns_.cells && columns_.shows_single_elements(); ++x) {
      lines += fmt::format("M{:.4g} 0v{:.4g}", columns_.pixel_at(x), rows_.pixels());
    }
    return lines;
  }

  std::string labels() const {
    const double below = rows_.pixels() + 11;
    std::string text = label(-4, 9, "end", rows_.ruler.first()) + label(0, below, "start", columns_.ruler.first());
    if (rows_.pixels() >= 22) text += label(-4, rows_.pixels() - 1, "end", rows_.ruler.last());
    if (columns_.pixels() >= 72) text += label(columns_.pixels(), below, "end", columns_.ruler.last());
    return text;
  }

  FrameSide rows_, columns_;
};

Frame close_up_of(const ElementSet& held, int64_t columns) {
  ElementSet rows_held, columns_held;
  for_each_row(held, columns, [&](int64_t row, const Stretch& stretch) {
    rows_held.add(row);
    columns_held.add(stretch);
  });
  rows_held.merge();
  columns_held.merge();
  return {FrameSide(Ruler(rows_held.stretches()), close_up_height),
          FrameSide(Ruler(columns_held.stretches()), frame_width)};
}

}  // namespace

size_t row_axes_of(const std::vector<int64_t>& shape) {
  if (shape.size() < 2) return 0;
  // How far the matrix is from the proportions of the frame.
  const auto awkwardness = [&](size_t row_axes) {
    const auto rows = static_cast<double>(product_of(std::span(shape).first(row_axes)));
    const auto columns = static_cast<double>(product_of(std::span(shape).subspan(row_axes)));
    return std::abs(std::log(columns / rows * overview_height / frame_width));
  };
  size_t best = 1;
  for (size_t row_axes = 2; row_axes < shape.size(); ++row_axes) {
    if (awkwardness(row_axes) <= awkwardness(best)) best = row_axes;
  }
  return best;
}

std::string draw(const Snapshot& snapshot, const std::vector<int64_t>& shape) {
  const int64_t rows = product_of(std::span(shape).first(row_axes_of(shape))), columns = product_of(shape) / rows;
  const Frame overview(FrameSide(Ruler({{0, rows}}), overview_height), FrameSide(Ruler({{0, columns}}), frame_width));
  std::string frames = overview.draw(snapshot, columns, 0);
  double height = overview.height();

  const std::vector<Stretch>& held = snapshot.held.stretches();
  const bool holds_all = held.front().end - held.front().begin >= rows * columns;
  if (!holds_all) {
    const Frame close_up = close_up_of(snapshot.held, columns);
    frames += close_up.draw(snapshot, columns, height + 8);
    height += close_up.height() + 8;
  }
  return fmt::format(R"(<svg viewBox="0 0 {} {:.4g}" role="img">{}</svg>)", left_margin + frame_width, height, frames);
}

}  // namespace taut::detail
