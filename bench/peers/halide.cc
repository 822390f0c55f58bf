// The kernels in Halide, but for the image pipelines.
#include "bench/peers/halide_arguments.h"

namespace peers::halide {
namespace {

using namespace Halide;

const Var x("x"), y("y"), c("c"), xo("xo"), yo("yo"), co("co"), xi("xi"), yi("yi"), ci("ci");

bool is_threaded = false;

// Of a row of a register tile.
int tile_vectors() { return host().has_feature(Target::AVX512) || host().arch == Target::ARM ? 4 : 2; }

void fix_layout(OutputImageParam parameter, const Buffer<>& buffer) {
  for (int d = 0; d < buffer.dimensions(); ++d) {
    parameter.dim(d).set_bounds(0, buffer.dim(d).extent()).set_stride(buffer.dim(d).stride());
  }
  parameter.set_host_alignment(64);
}

// Reduces each row of `element` in four vectors of accumulators, and then reduces those.
Func reduce_rows(const std::function<Expr(Expr)>& element, int columns, const Expr& identity,
                 const std::function<Expr(Expr, Expr)>& combine, const LoopLevel& row) {
  const int width = 4 * lanes(), whole = columns / width;
  const RDom step(0, whole), last(0, (columns % width + lanes() - 1) / lanes()), part(0, width / lanes()),
      lane(0, lanes());
  Func wide, narrow, result;
  wide(x, y) = identity;
  wide(x, y) = combine(wide(x, y), element(step * width + x));
  narrow(x, y) = identity;
  narrow(x, y) = combine(narrow(x, y), wide(part * lanes() + x, y));
  // The rest of the row comes in vectors that end where it ends, less the lanes that have been seen.
  const Expr at = columns - (last + 1) * lanes() + x;
  narrow(x, y) = combine(narrow(x, y), select(at >= whole * width, element(at), identity));
  result(y) = identity;
  result(y) = combine(result(y), narrow(lane, y));

  wide.compute_at(row).vectorize(x).update().reorder(x, step).vectorize(x);
  narrow.compute_at(row).vectorize(x).update(0).vectorize(x).unroll(part);
  narrow.update(1).vectorize(x).unroll(last);
  result.compute_at(row).update().atomic().vectorize(lane);
  return result;
}

Expr larger(Expr a, Expr b) { return max(a, b); }
Expr smaller(Expr a, Expr b) { return min(a, b); }

}  // namespace

void share(Stage stage, const Var& loop, int iterations_per_task) {
  if (!is_threaded) return;
  const Var task;
  if (iterations_per_task > 1) stage.split(loop, task, loop, iterations_per_task, TailStrategy::GuardWithIf);
  stage.parallel(iterations_per_task > 1 ? task : loop);
}

Buffer<> buffer_of(const taut::Array& array) {
  using enum taut::DType;
  const int bits = 8 * byte_size(array.dtype());
  const bool is_signed = array.dtype() == i8 || array.dtype() == i32 || array.dtype() == i64;
  const Type type = array.dtype() == f32 ? Float(bits) : is_signed ? Int(bits) : UInt(bits);
  return Buffer<>(type, array.data(), std::vector<int>(array.shape().rbegin(), array.shape().rend()));
}

Arguments::Arguments(const Arrays& arrays) {
  for (const taut::Array& array : arrays) buffers_.push_back(buffer_of(array));
  for (size_t i = 0; i + 1 < arrays.size(); ++i) {
    inputs_.emplace_back(buffers_[i].type(), buffers_[i].dimensions());
    fix_layout(inputs_[i], buffers_[i]);
  }
}

void Arguments::give_estimates(Func output) const {
  const auto region_of = [](const Buffer<>& buffer) {
    Region region;
    for (int d = 0; d < buffer.dimensions(); ++d) region.emplace_back(0, buffer.dim(d).extent());
    return region;
  };
  for (size_t i = 0; i < inputs_.size(); ++i) ImageParam(inputs_[i]).set_estimates(region_of(buffers_[i]));
  output.set_estimates(region_of(buffers_.back()));
}

Run Arguments::compile(Func output) const {
  fix_layout(output.output_buffer(), buffers_.back());
  const Callable callable = output.compile_to_callable({inputs_.begin(), inputs_.end()}, host());
  if (buffers_.size() == 2) return [callable, b = buffers_] { callable(b[0], b[1]); };
  if (buffers_.size() == 3) return [callable, b = buffers_] { callable(b[0], b[1], b[2]); };
  return [callable, b = buffers_] { callable(b[0], b[1], b[2], b[3]); };
}

// The axes are merged beforehand, so that no index has a division for its bounds inference to lose track of.
Run reshape(const Arrays& arrays) {
  const int64_t run = arrays[0].shape()[2] * 21;
  const auto flat = [&](size_t i) { return taut::Array::wrap(arrays[i].data(), {16, run}, taut::DType::f16); };
  const Arguments in({flat(0), flat(1)});
  Func staged, dst;
  staged(x, y) = in[0](x, y);
  dst(x, y) = staged(x, y);
  dst.split(x, xo, xi, 40 * 21).reorder(xi, y, xo).vectorize(xi, 2 * lanes());
  share(dst, xo, 10);
  staged.compute_at(dst, xo).align_storage(x, 16).vectorize(x, 2 * lanes());
  return in.compile(dst);
}

Run sgemm(const Arrays& arrays) {
  const Arguments in(arrays);
  const RDom k(0, in.extent(0, 0));
  Func packed, sums, product;
  packed(x, y) = in[1](x, y);
  sums(x, y) += in[0](k, y) * packed(x, k);
  product(x, y) = sums(x, y);

  product.tile(x, y, xo, yo, xi, yi, tile_vectors() * lanes(), 6, TailStrategy::ShiftInwards);
  product.reorder(xi, yi, yo, xo).vectorize(xi, lanes()).unroll(xi).unroll(yi);
  share(product, xo);
  packed.compute_at(product, xo).vectorize(x, lanes()).unroll(x);
  packed.store_in(MemoryType::Stack);
  sums.compute_at(product, yo).vectorize(x, lanes()).unroll(x).unroll(y);
  sums.update().reorder(x, y, k).vectorize(x, lanes()).unroll(x).unroll(y).unroll(k, 2);
  if (in.extent(2, 0) == tile_vectors() * lanes()) share(product, yo, 16);
  return in.compile(product);
}

// Halide finds dot products in a reduction over four neighbours that is vectorized together with the lanes.
Run integer_gemm(const Arrays& arrays) {
  const Arguments in(arrays);
  const RDom k(0, 4, 0, in.extent(0, 0) / 4);
  Func packed, sums, product;
  packed(c, x, y) = in[1](x, 4 * y + c);
  sums(x, y) += cast<int32_t>(in[0](4 * k.y + k.x, y)) * cast<int32_t>(packed(k.x, x, k.y));
  product(x, y) = sums(x, y);

  product.tile(x, y, xo, yo, xi, yi, tile_vectors() * lanes(), 6, TailStrategy::ShiftInwards);
  product.reorder(xi, yi, yo, xo).vectorize(xi, lanes()).unroll(xi).unroll(yi);
  share(product, xo);
  packed.compute_at(product, xo).bound(c, 0, 4).unroll(c).vectorize(x).store_in(MemoryType::Stack);
  sums.compute_at(product, yo).vectorize(x, lanes()).unroll(x).unroll(y);
  sums.update().reorder(k.x, x, y, k.y).atomic().vectorize(k.x).vectorize(x, lanes()).unroll(x).unroll(y);
  return in.compile(product);
}

Run conv(const Arrays& arrays) {
  const Arguments in(arrays);
  const RDom r(0, in.extent(0, 0), 0, 3, 0, 3);
  Func padded = BoundaryConditions::constant_exterior(in[0], 0.0F,
                                                      {{Expr(), Expr()}, {0, in.extent(0, 1)}, {0, in.extent(0, 2)}});
  Func sums, output;
  sums(c, x, y) = in[2](c);
  sums(c, x, y) += padded(r.x, x + r.y - 1, y + r.z - 1) * in[1](c, r.x, r.y, r.z);
  output(c, x, y) = max(sums(c, x, y), 0);

  output.tile(c, x, co, xo, ci, xi, tile_vectors() * lanes(), 4).vectorize(ci, lanes()).unroll(ci).unroll(xi);
  share(output, y);
  sums.compute_at(output, co).vectorize(c, lanes()).unroll(c).unroll(x);
  sums.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, lanes()).unroll(c).unroll(x);
  padded.compute_at(output, y).vectorize(padded.args()[0], lanes());
  return in.compile(output);
}

Run blur(const Arrays& arrays) {
  const Arguments in(arrays);
  Func rows, output;
  rows(x, y) = (in[0](x, y) + in[0](x + 1, y) + in[0](x + 2, y)) / 3;
  output(x, y) = (rows(x, y) + rows(x, y + 1) + rows(x, y + 2)) / 3;
  output.tile(x, y, xo, yo, xi, yi, 2 * lanes(), host().has_feature(Target::AVX512) ? 8 : 4).vectorize(xi).unroll(yi);
  share(output, yo, 16);
  rows.compute_at(output, xo).vectorize(x).unroll(y);
  return in.compile(output);
}

Run softmax(const Arrays& arrays) {
  const Arguments in(arrays);
  const int columns = in.extent(0, 0);
  Func powers, output;
  const LoopLevel row(output, yi);
  const Func peak = reduce_rows([&](Expr j) { return in[0](j, y); }, columns, Float(32).min(), larger, row);
  powers(x, y) = exp(in[0](x, y) - peak(y));
  const Func total = reduce_rows([&](Expr j) { return powers(j, y); }, columns, 0.0F, std::plus<>(), row);
  output(x, y) = powers(x, y) * (1 / total(y));
  output.split(y, yo, yi, 64).vectorize(x, lanes());
  share(output, yo);
  powers.compute_at(row).split(x, xo, xi, lanes()).vectorize(xi);
  return in.compile(output);
}

Run transpose(const Arrays& arrays) {
  const Arguments in(arrays);
  Func columns, block, output;
  columns(x, y) = in[0](y, x);
  block(x, y) = columns(x, y);
  output(x, y) = block(x, y);
  output.tile(x, y, xo, yo, xi, yi, 256, 256).vectorize(xi, lanes());
  share(output, yo);
  block.compute_at(output, xo).tile(x, y, xo, yo, xi, yi, 8, 8).reorder(yo, xo).vectorize(xi).unroll(yi);
  columns.compute_at(block, yo).reorder_storage(y, x).vectorize(y).unroll(x);
  return in.compile(output);
}

// The indices are not checked.
Run embedding_bag(const Arrays& arrays) {
  const Arguments in(arrays);
  const RDom k(0, in.extent(1, 0));
  Func sums, output;
  sums(x, y) += in[0](x, unsafe_promise_clamped(cast<int>(in[1](k, y)), 0, in.extent(0, 1) - 1));
  output(x, y) = sums(x, y);
  output.split(x, xo, xi, 4 * lanes()).vectorize(xi);
  share(output, y, 64);
  sums.compute_at(output, xo).vectorize(x).update().reorder(x, k).vectorize(x);
  return in.compile(output);
}

// Halide does not vectorize its own argmax, so this is the rewrite in two passes. It does not see NaN.
Run argmax_gather(const Arrays& arrays) {
  const Arguments in(arrays);
  const int last = in.extent(0, 0) - 1;
  Func picked;
  const LoopLevel row(picked, y);
  const Func peak = reduce_rows([&](Expr j) { return in[0](j, y); }, last + 1, Float(32).min(), larger, row);
  const auto place = [&](Expr j) { return select(in[0](j, y) == peak(y), j, last); };
  const Func best = reduce_rows(place, last + 1, last, smaller, row);
  picked(x, y) = in[1](unsafe_promise_clamped(best(y), 0, last), y);
  return in.compile(picked);
}

Run increment_by_realize(const Arrays& arrays) {
  const Buffer<float> input = buffer_of(arrays[0]);
  Func output;
  output(x) = input(x) + 1;
  output.compile_jit(host());
  return [output, result = buffer_of(arrays[1])]() mutable { output.realize(result, host()); };
}

Run increment_by_callable(const Arrays& arrays) {
  const Arguments in(arrays);
  Func output;
  output(x) = in[0](x) + 1;
  return in.compile(output);
}

void set_threads(int threads) {
  is_threaded = threads > 1;
  if (is_threaded) setenv("HL_NUM_THREADS", std::to_string(threads).c_str(), 1);
}

std::string version() {
  return "Halide " + std::to_string(HALIDE_VERSION_MAJOR) + "." + std::to_string(HALIDE_VERSION_MINOR) + "." +
         std::to_string(HALIDE_VERSION_PATCH) + " for " + host().to_string();
}

}  // namespace peers::halide
