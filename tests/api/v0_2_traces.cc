// Traces, as release 0.2 offers them, and one that it saved.
#include <taut/trace.h>

#include "expect.h"

using namespace taut;

namespace {

// Format 1. It has every primitive of that release, and is what `direct` below makes.
constexpr std::string_view saved = R"trace({"format": "taut trace", "version": 1, "checksum": "d382951b1e07564d",
"graph": [
  {"name":"A","outline":"placeholder f32(12, 8)"},
  {"name":"B","outline":"map f32(12, 8), reading 0"},
  {"name":"W","outline":"constant f32(8, 20)"},
  {"name":"C","outline":"reduction f32(12, 20) over (8), reading 1 2"},
  {"name":"D","outline":"map f32(12, 20), reading 3"},
  {"name":"E","outline":"reduction f32(12) over (20), reading 4, an output"}],
"instructions": [
  {"call":"pack","given":[[2,0],["axis",1,2],8,[[3,0]]],"new_loops":[],"new_stages":["W.panels","W.packed"]},
  {"call":"precompute","given":[[[7,0]]],"new_loops":[],"new_stages":[]},
  {"call":"cache_read","given":[[0,0],"local",[[1,0]]],"new_loops":[],"new_stages":["A.local"]},
  {"call":"declare_scope","given":["local",{"alignment":64,"capacity":4096}],"new_loops":[],"new_stages":[]},
  {"call":"storage_align","given":[8,["axis",0,8],4,1],"new_loops":[],"new_stages":[]},
  {"call":"pad_storage","given":[8,["axis",1,8],16,"-0.5"],"new_loops":[],"new_stages":[]},
  {"call":"set_buffer_size","given":[8,1000],"new_loops":[],"new_stages":[]},
  {"call":"reorder_storage","given":[8,[["axis",1,8],["axis",0,8]]],"new_loops":[],"new_stages":[]},
  {"call":"keep_box","given":[8],"new_loops":[],"new_stages":[]},
  {"call":"compute_inline","given":[1],"new_loops":[],"new_stages":[]},
  {"call":"cache_write","given":[[3,0],"tile"],"new_loops":[],"new_stages":["C.tile"]},
  {"call":"tile","given":[3,["axis",0,3],["axis",1,3],5,8,"shift"],"new_loops":["i0_outer","i1_outer","i0_inner","i1_inner"],"new_stages":[]},
  {"call":"vectorize","given":[3,["made",3]],"new_loops":[],"new_stages":[]},
  {"call":"unroll","given":[3,["made",2]],"new_loops":[],"new_stages":[]},
  {"call":"stream_stores","given":[3],"new_loops":[],"new_stages":[]},
  {"call":"compute_root","given":[3],"new_loops":[],"new_stages":[]},
  {"call":"compute_at","given":[9,3,["made",1]],"new_loops":[],"new_stages":[]},
  {"call":"store_root","given":[9],"new_loops":[],"new_stages":[]},
  {"call":"store_at","given":[9,3,["made",0]],"new_loops":[],"new_stages":[]},
  {"call":"fuse","given":[4,[["axis",0,4],["axis",1,4]]],"new_loops":["i0_i1"],"new_stages":[]},
  {"call":"parallel","given":[4,["made",4]],"new_loops":[],"new_stages":[]},
  {"call":"split_parts","given":[5,["reduce_axis",0,5],3,"guard"],"new_loops":["column_outer","column_inner"],"new_stages":[]},
  {"call":"rfactor","given":[[5,0],["made",5]],"new_loops":["column_outer_partial"],"new_stages":["E.partial"]},
  {"call":"split","given":[5,["made",7],2,"guard"],"new_loops":["column_outer_partial_outer","column_outer_partial_inner"],"new_stages":[]},
  {"call":"reorder","given":[5,[["made",8],["axis",0,5]]],"new_loops":[],"new_stages":[]},
  {"call":"prefetch","given":[10,[4,0],["axis",1,10],2],"new_loops":[],"new_stages":[]}]}
)trace";

// E(i) is the sum over j of ((A + 1) W + 1)(i, j), where W is all ones.
struct Layer {
  Tensor a = placeholder({12, 8}, DType::f32, "A");
  Tensor w = constant(array<float>({8, 20}, std::vector<float>(160, 1)), "W");
  Tensor b = compute({12, 8}, [&](Expr i, Expr j) { return a(i, j) + 1; }, "B");
  Axis k = reduce_axis(8, "k"), column = reduce_axis(20, "column");
  Tensor c = compute({12, 20}, [&](Expr i, Expr j) { return sum(b(i, k) * w(k, j), {k}); }, "C");
  Tensor d = compute({12, 20}, [&](Expr i, Expr j) { return c(i, j) + 1; }, "D");
  Tensor e = compute({12}, [&](Expr i) { return sum(d(i, column), {column}); }, "E");
  Schedule s{e};

  std::string program() const { return (std::ostringstream() << s << lower(s, {a, e})).str(); }

  void direct() {
    s.precompute({s.pack(w, w.axis(1), 8, {c})});
    const Tensor staged = s.cache_read(a, "local", {b});
    s.declare_scope("local", {.capacity = 4096, .alignment = 64});
    s[staged].storage_align(staged.axis(0), 4, 1).pad_storage(staged.axis(1), 16, -0.5).set_buffer_size(1000);
    s[staged].reorder_storage({staged.axis(1), staged.axis(0)}).keep_box();
    s[b].compute_inline();
    const Tensor sums = s.cache_write(c, "tile");
    const auto [yo, xo, yi, xi] = s[c].tile(c.axis(0), c.axis(1), 5, 8, {.tail = Tail::shift});
    s[c].vectorize(xi).unroll(yi).stream_stores().compute_root();
    s[sums].compute_at(s[c], xo).store_root().store_at(s[c], yo);
    s[d].parallel(s[d].fuse({d.axis(0), d.axis(1)}));
    const Tensor partial = s.rfactor(e, s[e].split_parts(column, 3).first);
    s[e].reorder({s[e].split(s[e].reduce_axis(0), 2).first, e.axis(0)});
    s[partial].prefetch(d, partial.axis(1), 2);
  }
};

}  // namespace

int main() {
  Layer directed;
  directed.direct();
  const Trace trace = directed.s.trace();
  expect(trace.defined() && !Trace().defined() && trace.size() == 26);
  expect(trace.as_cpp().find(".keep_box();") != std::string::npos);
  expect(trace.as_python().find(".keep_box()\n") != std::string::npos);
  expect(directed.s.tensor_by_number(0).same_as(directed.a));
  expect(directed.s.tensor_by_number(5, 0, Location::current()).same_as(directed.e));

  for (const Trace& loaded : {Trace::from_text(saved), Trace::from_text(trace.to_text(), Location::current())}) {
    Layer replayed;
    replayed.s.replay(loaded);
    expect(replayed.program() == directed.program());
    const Array result({12}, DType::f32);
    build(replayed.s, {replayed.a, replayed.e})(Array({12, 8}, DType::f32), result);
    expect(result.values<float>()[11] == 180);
  }

  expect(is_refused([] { Trace::from_text(saved.substr(0, saved.size() / 2)); }));
  expect(is_refused([&] { Schedule({directed.d}).replay(trace, Location::current()); }));
}
