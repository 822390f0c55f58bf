#include "tests/bound/property_case.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace taut::test {
namespace {

constexpr int64_t largest_source = 6000;
constexpr int longest_chain = 3;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t volume_of(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>{});
}

class Generator {
 public:
  explicit Generator(std::mt19937_64& random) : random_(random) {}

  RegionCase operator()() && {
    std::vector<int64_t> shape(between(1, 3));
    for (int64_t& extent : shape) extent = between(2, std::array{120, 28, 9}.at(shape.size() - 1));
    int stages = 1;
    while (stages < longest_chain && one_in(5)) ++stages;
    const Tensor output = add_reader(shape, stages);
    std::ranges::reverse(case_.readers);
    case_.arguments.push_back(output);
    case_.schedule = Schedule({output});
    schedule_output();
    for (const Reader& reader : case_.readers) schedule_source(reader.source);
    return std::move(case_);
  }

 private:
  // A read in the making, and the shape of a tensor that it stays inside.
  struct View {
    Read read;
    std::vector<int64_t> shape;
  };

  // The distributions of <random> differ between standard libraries.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t n) { return between(1, n) == 1; }
  template <class T>
  int64_t place_in(const std::vector<T>& list) {
    return between(0, std::ssize(list) - 1);
  }

  Tensor add_source(const std::vector<int64_t>& shape) {
    const Tensor a = placeholder(shape, DType::i32, "A");
    case_.arguments.push_back(a);
    return compute(shape, [&](const std::vector<Expr>& i) { return a(i) + 1; }, "P");
  }

  Tensor add_reader(const std::vector<int64_t>& shape, int stages) {
    Reader reader;
    const auto element = [&](const std::vector<Expr>& axes) {
      reader.axes = axes;
      reader.extents = shape;
      View view{{axes}, shape};
      std::vector<Axis> windows;
      for (int64_t steps = between(0, 3); steps > 0; --steps) transform(view, reader, windows);
      if (one_in(6)) view.read.when = view.read.when && condition_on(axes, shape);
      reader.reads = {view.read};
      while (reader.reads.size() < 3 && one_in(4)) {
        Read& read = reader.reads.emplace_back(another_read(view));
        if (one_in(3)) read.when = read.when && condition_on(axes, shape);
      }

      reader.source = stages > 1 ? add_reader(view.shape, stages - 1) : add_source(view.shape);
      Expr total = 0;
      for (const Read& read : reader.reads) total = total * 3 + select(read.when, reader.source(read.indices), 0);
      return windows.empty() ? total : sum(total, windows);
    };
    reader.tensor = compute(shape, element, "R" + std::to_string(stages));
    case_.readers.push_back(reader);
    return reader.tensor;
  }

  void transform(View& view, Reader& reader, std::vector<Axis>& windows) {
    const int64_t d = place_in(view.shape);
    Expr& index = view.read.indices[d];
    int64_t& extent = view.shape[d];
    const bool may_grow = volume_of(view.shape) * 3 <= largest_source;
    const int64_t kind = between(0, 11), step = between(2, 3);
    if (kind == 0 && may_grow) {  // Strided.
      index = index * step + between(0, 1);
      extent *= step;
    } else if (kind <= 2 && may_grow && windows.size() < 2) {  // A window, now and then dilated.
      const int64_t dilation = one_in(3) ? between(2, 4) : 1;
      windows.push_back(reduce_axis(step, "r"));
      reader.axes.push_back(windows.back());
      reader.extents.push_back(step);
      index = index + windows.back() * dilation;
      extent += (step - 1) * dilation;
    } else if (kind == 3 && extent > 2) {  // Padded, with zeros or with the edge.
      extent -= 2;
      const bool with_zeros = one_in(2);
      if (with_zeros) view.read.when = view.read.when && index >= 1 && index <= extent;
      index = with_zeros ? index - 1 : clamp(index - 1, 0, extent - 1);
    } else if (kind == 4) {  // Rolled.
      index = (index + between(1, extent)) % extent;
    } else if (kind == 5) {  // Flipped.
      index = extent - 1 - index;
    } else if (kind == 6) {  // Upsampled.
      index = index / step;
      extent = ceil_div(extent, step);
    } else if (kind == 7 && may_grow) {
      gather(index, extent);
    } else if (kind == 8) {
      const int64_t other = place_in(view.shape);
      std::swap(index, view.read.indices[other]);
      std::swap(extent, view.shape[other]);
    } else {
      reshape(view);
    }
  }

  void gather(Expr& index, int64_t& extent) {
    const Tensor table = placeholder({extent}, DType::i64, "X");
    const Array rows({extent}, DType::i64);
    extent *= 3;
    for (int64_t k = 0; int64_t& row : rows.values<int64_t>()) row = (7919 * k++ + 13) % extent;
    case_.arguments.push_back(table);
    case_.given.inputs.emplace_back(table, rows);
    index = table(index);
  }

  // Most new extents divide the number of elements. The others leave the last row short.
  void reshape(View& view) {
    Expr flat = 0;
    for (size_t d = 0; d < view.shape.size(); ++d) flat = flat * view.shape[d] + view.read.indices[d];
    int64_t left = volume_of(view.shape);
    view.shape.clear();
    view.read.indices.clear();
    for (int64_t rank = between(1, 3); rank > 0; --rank) {
      int64_t extent = rank == 1 ? left : between(1, std::min<int64_t>(left, 20));
      for (const bool divides = !one_in(4); divides && left % extent != 0;) --extent;
      view.shape.insert(view.shape.begin(), extent);
      view.read.indices.insert(view.read.indices.begin(), rank == 1 ? flat : flat % extent);
      flat = flat / extent;
      left = ceil_div(left, extent);
    }
  }

  Expr condition_on(const std::vector<Expr>& axes, const std::vector<int64_t>& shape) {
    const int64_t d = place_in(axes), kind = between(0, 2);
    if (kind == 0) return axes[d] <= axes[place_in(axes)];
    return kind == 1 ? axes[d] < between(1, shape[d]) : axes[d] % 3 != 1;
  }

  // A transposed read, a neighbour that is padded with zeros, or a near or distant one for which the source grows.
  Read another_read(View& view) {
    Read read = view.read;
    const int64_t d = place_in(view.shape), other = place_in(view.shape);
    const int64_t longer = std::max(view.shape[d], view.shape[other]);
    if (d != other && longer <= 30 && one_in(2)) {
      std::swap(read.indices[d], read.indices[other]);
      view.shape[d] = view.shape[other] = longer;
    } else if (one_in(4)) {
      read.indices[d] = read.indices[d] + (one_in(2) ? 1 : -1);
      read.when = read.when && read.indices[d] >= 0 && read.indices[d] < view.shape[d];
    } else {
      const int64_t distance = one_in(2) && volume_of(view.shape) < largest_source ? view.shape[d] : between(1, 2);
      read.indices[d] = read.indices[d] + distance;
      view.shape[d] += distance;
    }
    return read;
  }

  void schedule_output() {
    const Reader& output = case_.readers[0];
    const Stage stage = case_.schedule[output.tensor];
    std::vector<ModelLoop>& loops = case_.loops;
    for (int k = 0; const Axis& axis : stage.loops()) {
      loops.push_back({axis, output.extents[k], output.axes[k], k >= output.tensor.rank()});
      ++k;
    }
    for (int64_t steps = between(1, 4); steps > 0; --steps) {
      const int64_t k = place_in(loops), kind = between(0, 3);
      if (kind == 0 && k > 0 && loops[k - 1].reduces == loops[k].reduces) {
        fuse(stage, k);
      } else if (kind == 1) {
        std::swap(loops[k], loops[place_in(loops)]);
        std::vector<Axis> order;
        for (const ModelLoop& loop : loops) order.push_back(loop.axis);
        stage.reorder(order);
      } else {
        split(stage, k);
      }
    }
    case_.outer = between(1, std::max<int64_t>(std::ssize(loops) - 1, 1));
  }

  void fuse(const Stage& stage, int64_t k) {
    const ModelLoop outer = case_.loops[k - 1], inner = case_.loops[k];
    case_.loops.erase(case_.loops.begin() + k);
    case_.loops[k - 1] = {stage.fuse({outer.axis, inner.axis}), outer.extent * inner.extent,
                          outer.value * inner.extent + inner.value, outer.reduces};
  }

  void split(const Stage& stage, int64_t k) {
    const ModelLoop whole = case_.loops[k];
    const int64_t count = between(2, 12);
    const bool by_parts = one_in(4);
    const int64_t factor = by_parts ? ceil_div(whole.extent, count) : std::min(count, whole.extent);
    const auto [outer, inner] = by_parts ? stage.split_parts(whole.axis, count) : stage.split(whole.axis, count);
    case_.loops[k] = {inner, factor, whole.value % factor, whole.reduces};
    case_.loops.insert(case_.loops.begin() + k,
                       {outer, ceil_div(whole.extent, factor), whole.value / factor, whole.reduces});
  }

  void schedule_source(const Tensor& source) {
    const Stage stage = case_.schedule[source];
    stage.compute_at(case_.schedule[case_.readers[0].tensor], case_.loops[case_.outer - 1].axis);
    if (!one_in(5)) return;
    const int64_t d = between(0, source.rank() - 1);
    stage.split(source.axis(d), between(2, 5));
  }

  std::mt19937_64& random_;
  RegionCase case_;
};

}  // namespace

RegionCase random_region_case(uint64_t seed, Reads reads) {
  std::mt19937_64 random(seed);
  while (true) {
    RegionCase drawn = Generator(random)();
    const bool has_one_read = drawn.readers.size() == 1 && drawn.readers[0].reads.size() == 1;
    if (has_one_read == (reads == Reads::one)) return drawn;
  }
}

}  // namespace taut::test
