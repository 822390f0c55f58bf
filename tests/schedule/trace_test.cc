// A schedule's trace: recording, replay, printing and saving.
#include "schedule/trace.h"

#include <cmath>
#include <set>

#include "runtime/exhaustive.h"
#include "tests/support/intrinsics.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

// D = (A + 1) W + 1, and E sums its rows. Each one is a new graph, equal to the last.
struct Layer {
  explicit Layer(int64_t rows = 12, const std::string& name = "A") : a(placeholder({rows, 8}, f32, name)) {}

  Tensor a, w = constant(counting(f32, {8, 20}), "W");
  Tensor b = plus_one(a, "B"), c = matrix_product(b, w, "C"), d = plus_one(c, "D"), e = op::reduce_sum(d, {1});
  Schedule s{e};

  std::string program() const { return printed(s) + printed(lower(s, {a, e})); }
};

// Gives the number of calls.
size_t use_every_primitive(Layer& layer) {
  auto& [a, w, b, c, d, e, s] = layer;
  const Tensor packed = s.pack(w, w.axis(1), 8, {c});
  s.precompute({packed});
  const Tensor staged = s.cache_read(a, "local", {b});
  s.declare_scope("local", {.capacity = 4096, .alignment = 64});
  s[staged].storage_align(staged.axis(0), 4, 1).pad_storage(staged.axis(1), 16, -0.5).set_buffer_size(1000);
  s[staged].reorder_storage({staged.axis(1), staged.axis(0)}).keep_box();
  s[b].compute_inline();
  const Tensor sums = s.cache_write(c, "");
  const auto [yo, xo, yi, xi] = s[c].tile(c.axis(0), c.axis(1), 5, 8, {.tail = Tail::shift});
  s[c].vectorize(xi).unroll(yi).stream_stores().compute_root();
  s[sums].compute_at(s[c], xo).store_root().store_at(s[c], yo);
  s[d].parallel(s[d].fuse({d.axis(0), d.axis(1)}));
  const Tensor partial = s.rfactor(e, s[e].split_parts(e.reduce_axis(0), 3).first);
  const auto [outer, inner] = s[e].split(s[e].reduce_axis(0), 2);
  s[e].reorder({outer, e.axis(0)});
  s[partial].prefetch(d, partial.axis(1), 2);
  return 26;
}

// The primitives that need code, or a stage with two readers.
struct Accelerated {
  Accelerated() {
    const Tensor clone = s.clone_in(chain.b, {chain.c});
    const auto [outer, inner] = s[chain.c].split(chain.c.axis(0), 4);
    s[chain.c].tensorize(inner, code.intrinsics[0]);
    s[s.cache_read(clone, "local", {chain.c})].compute_at(s[chain.c], outer).copy_with(code.engines[0]).ring_buffer(2);
  }

  Chain chain{{10}}, tile{{4}};
  ReplayOptions code{{evaluated_intrinsic(tile.b, {tile.a})}, {SimulatedCopyEngine("dma")}};
  Schedule s{chain.b, chain.c};
};

Trace saved_and_loaded(const Trace& trace) { return Trace::from_text(trace.to_text()); }

std::string replaced(std::string text, const std::string& part, const std::string& by) {
  return text.replace(text.find(part), part.size(), by);
}

TEST(Trace, HasOneInstructionForEachCallOfEveryPrimitive) {
  Layer layer;
  const size_t calls = use_every_primitive(layer);
  const Trace trace = layer.s.trace();
  EXPECT_EQ(trace.size(), calls);
  const Schedule for_gpu({layer.b});
  for_gpu[layer.b].gpu_blocks(layer.b.axis(0)).gpu_threads(layer.b.axis(1));
  std::set<detail::Primitive> seen;
  for (const Trace& part : {trace, Accelerated().s.trace(), for_gpu.trace()}) {
    for (const detail::Instruction& instruction : part->instructions) seen.insert(instruction.primitive);
  }
  EXPECT_THAT(seen, testing::ElementsAreArray(detail::enumerators<detail::Primitive>(detail::primitive_traits)));
}

TEST(Trace, LeavesOutWhatWasRefusedAndWhatACopyWasGiven) {
  Layer layer;
  layer.s[layer.b].compute_inline();
  const Trace before = layer.s.trace();
  EXPECT_REFUSED(layer.s[layer.c].tile(layer.c.axis(0), layer.c.axis(1), 4, 0), "positive");
  EXPECT_REFUSED(layer.s.pack(layer.w, layer.w.axis(1), 4, {layer.d}), "does not read");
  const Schedule copy = layer.s;
  copy[layer.d].compute_inline();
  EXPECT_EQ(layer.s.trace().to_text(), before.to_text());
  EXPECT_EQ(copy.trace().size(), 2);
}

TEST(Replay, OfSavedTextGivesTheSameProgramOnAnEqualGraph) {
  Layer first, second;
  use_every_primitive(first);
  second.s.replay(saved_and_loaded(first.s.trace()));
  EXPECT_EQ(second.program(), first.program());
  EXPECT_EQ(second.s.trace().to_text(), first.s.trace().to_text());
  EXPECT_TRUE(matches_reference(second.s, {second.a, second.e}, {.tolerance = 1e-5}));
}

TEST(Replay, FindsIntrinsicsAndEnginesByName) {
  const Accelerated first;
  Schedule second({first.chain.b, first.chain.c});
  const Trace trace = saved_and_loaded(first.s.trace());
  EXPECT_REFUSED(second.replay(trace, {.intrinsics = first.code.intrinsics}), here(), "the engine dma");
  second.replay(trace, first.code);
  EXPECT_EQ(printed(second), printed(first.s));
  EXPECT_THAT(trace.as_python(), HasSubstr(".copy_with(dma_engine)"));
}

TEST(Replay, RepeatsTheAutomaticSchedule) {
  Layer first, second;
  const std::string choices = auto_schedule(first.s);
  EXPECT_EQ(choices, first.s.trace().as_cpp());
  second.s.replay(saved_and_loaded(first.s.trace()));
  EXPECT_EQ(second.program(), first.program());
}

TEST(Replay, AddsToTheDirectivesThatAreThere) {
  const auto stage_w = [](Layer& l) {
    const Tensor cache = l.s.cache_read(l.w, "shared", {l.c});
    l.s[cache].unroll(l.s[cache].split(cache.axis(0), 2).second);
  };
  const auto stage_a = [](Layer& l) {
    const Tensor cache = l.s.cache_read(l.a, "local", {l.b});
    l.s[cache].vectorize(l.s[cache].split(cache.axis(1), 4).second);
  };
  Layer source, replayed, by_hand;
  stage_a(source);
  stage_w(replayed);
  replayed.s.replay(source.s.trace());
  stage_w(by_hand);
  stage_a(by_hand);
  EXPECT_EQ(replayed.program(), by_hand.program());
}

TEST(Replay, NamesEachResultOfAStage) {
  const Tensor x = placeholder({6}, i32, "X");
  const auto pair = compute_tuple({6}, [&](Expr i) { return Tuple{x(i) + 1, x(i) * 2}; }, "pair");
  const Tensor y = compute({6}, [&](Expr i) { return pair[0](i) - pair[1](i); }, "Y");
  Schedule first({y}), second({y});
  first.cache_read(pair[1], "local", {y});
  second.replay(saved_and_loaded(first.trace()));
  EXPECT_EQ(printed(lower(second, {x, y})), printed(lower(first, {x, y})));
  EXPECT_THAT(first.trace().as_cpp(), HasSubstr("s.tensor_by_number(1, 1)"));
  EXPECT_TRUE(first.tensor_by_number(1, 1).same_as(pair[1]));
  EXPECT_REFUSED(first.tensor_by_number(1, 2), here(), "no result 2");
  EXPECT_REFUSED(first.tensor_by_number(4), here(), "the number 4");
}

TEST(Replay, ThatFailsChangesNothing) {
  Layer source, layer;
  use_every_primitive(source);
  const Stage held = layer.s[layer.d];
  held.vectorize(layer.d.axis(1));
  const std::string before = layer.program() + layer.s.trace().to_text();
  EXPECT_REFUSED(layer.s.replay(source.s.trace()), here(), "D.fuse", "already vectorized");
  EXPECT_REFUSED(layer.s.replay(Trace()), here(), "null");
  EXPECT_EQ(layer.program() + layer.s.trace().to_text(), before);
  EXPECT_TRUE(held.same_as(layer.s[layer.d]));
}

TEST(Replay, RefusesAnotherGraphButNotOtherNames) {
  Layer source, taller(13), renamed(12, "input");
  use_every_primitive(source);
  const Trace trace = source.s.trace();
  EXPECT_REFUSED(taller.s.replay(trace), here(), "another graph", "f32(12, 8)", "f32(13, 8)");
  EXPECT_REFUSED(Schedule({source.d}).replay(trace), here(), "that has 6 stages, and this has 5");
  EXPECT_REFUSED(Schedule({source.e, source.d}).replay(trace), here(), "an output");
  renamed.s.replay(trace);
  EXPECT_EQ(renamed.s.trace().size(), trace.size());
}

TEST(Replay, KeepsEveryFillExactly) {
  const auto fill_of = [](DType type, const Expr& fill) {
    const Tensor a = placeholder({3}, type), b = copy_of(a, "B"), c = copy_of(b, "C");
    Schedule first({c}), second({c});
    first[b].pad_storage(b.axis(0), 4, fill);
    second.replay(saved_and_loaded(first.trace()));
    EXPECT_EQ(printed(lower(second, {a, c})), printed(lower(first, {a, c})));
    return second.trace().as_cpp();
  };
  EXPECT_THAT(fill_of(f64, 0.1), HasSubstr(", 4, 0.1)"));
  EXPECT_THAT(fill_of(f32, -0.0), HasSubstr(", 4, -0.0)"));
  EXPECT_THAT(fill_of(f16, -sqrt(cast(f16, 9)) / 2), HasSubstr(", 4, -1.5)"));
  EXPECT_THAT(fill_of(f32, lowest(f32)), HasSubstr(", 4, -std::numeric_limits<double>::infinity())"));
  EXPECT_THAT(fill_of(f32, NAN), HasSubstr("quiet_NaN()"));
  EXPECT_THAT(fill_of(u8, cast(u8, Expr(300.5))), HasSubstr(", 4, 255)"));
  EXPECT_THAT(fill_of(i64, lowest(i64)), HasSubstr(", 4, INT64_MIN)"));
  EXPECT_THAT(fill_of(u64, highest(u64)), HasSubstr(", 4, 18446744073709551615U)"));
  EXPECT_THAT(fill_of(boolean, Expr(1.0) < 2), HasSubstr(", 4, 1)"));
}

class PrintedTrace : public ::testing::Test {
 protected:
  PrintedTrace() {
    auto& [a, w, b, c, d, e, s] = layer;
    const auto [outer, inner] = s[d].split(d.axis(1), 8, {.tail = Tail::shift});
    s[d].reorder({outer, d.axis(0)});
    const Tensor partial = s.rfactor(c, c.reduce_axis(0));
    s[partial].compute_at(s[c], s[c].reduce_axis(0));
    s.cache_read(a, "local", {b});
    s.declare_scope("local", {.capacity = 512});
  }

  Layer layer;
};

TEST_F(PrintedTrace, AsCpp) {
  EXPECT_EQ(layer.s.trace().as_cpp(), R"({
  const Tensor d_1 = s.tensor_by_number(4);
  const auto [i1_outer_2, i1_inner_3] = s[d_1].split(d_1.axis(1), 8, {.tail = Tail::shift});
  s[d_1].reorder({i1_outer_2, d_1.axis(0)});
  const Tensor c_4 = s.tensor_by_number(3);
  const Tensor c_partial_5 = s.rfactor(c_4, c_4.reduce_axis(0));
  const Axis k_partial_6 = s[c_4].reduce_axis(0);
  s[c_partial_5].compute_at(s[c_4], k_partial_6);
  const Tensor a_7 = s.tensor_by_number(0);
  const Tensor b_8 = s.tensor_by_number(1);
  const Tensor a_local_9 = s.cache_read(a_7, "local", {b_8});
  s.declare_scope("local", {.capacity = 512, .alignment = 1});
}
)");
}

TEST_F(PrintedTrace, AsPython) {
  EXPECT_EQ(layer.s.trace().as_python(), R"(d_1 = s.tensor_by_number(4)
i1_outer_2, i1_inner_3 = s[d_1].split(d_1.axis(1), 8, tail=taut.Tail.shift)
s[d_1].reorder([i1_outer_2, d_1.axis(0)])
c_4 = s.tensor_by_number(3)
c_partial_5 = s.rfactor(c_4, c_4.reduce_axis(0))
k_partial_6 = s[c_4].reduce_axis(0)
s[c_partial_5].compute_at(s[c_4], k_partial_6)
a_7 = s.tensor_by_number(0)
b_8 = s.tensor_by_number(1)
a_local_9 = s.cache_read(a_7, "local", [b_8])
s.declare_scope("local", capacity=512, alignment=1)
)");
}

TEST(Trace, KeepsNamesAndScopesAsText) {
  const std::string scope(
      "\");\n\\\xff\0"
      "7",
      8);
  Layer first(12, "9 */ \"\n\xff"), second;
  first.s.cache_read(first.a, scope, {first.b});
  const Trace trace = saved_and_loaded(first.s.trace());
  EXPECT_THAT(trace.as_cpp(),
              HasSubstr(R"x(s.cache_read(t_1, std::string_view("\042);\012\134\377\0007", 8), {b_2});)x"));
  EXPECT_THAT(trace.as_python(),
              HasSubstr(R"x((t_1, b"\042);\012\134\377\0007".decode(errors="surrogateescape"), [)x"));
  second.s.replay(trace);
  EXPECT_EQ(second.s.tensor_by_number(6).name(), "A." + scope);
}

class SavedTrace : public ::testing::Test {
 protected:
  SavedTrace() {
    use_every_primitive(layer);
    text = layer.s.trace().to_text();
  }

  Layer layer;
  std::string text;
};

TEST_F(SavedTrace, SurvivesAnEditorsLineEndsAndByteOrderMark) {
  std::string edited = "\xef\xbb\xbf";
  for (const char c : text) edited += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(Trace::from_text(edited).to_text(), text);
}

TEST_F(SavedTrace, OfALaterVersionOrOfAnotherKindIsRefused) {
  EXPECT_REFUSED(Trace::from_text(replaced(text, "\"version\": 1", "\"version\": 2")), here(), "version 2", "up to 1");
  EXPECT_REFUSED(Trace::from_text(replaced(text, "keep_box", "levitate")), "instruction 8", "levitate");
  EXPECT_REFUSED(Trace::from_text(replaced(text, "4096", "4097")), "checksum");
  EXPECT_REFUSED(Trace::from_text(replaced(text, "[\"made\",3]", "[\"made\",4]")), "there is no loop 4");
  EXPECT_REFUSED(Trace::from_text("[1, 2]"), here(), "not a saved trace");
  EXPECT_REFUSED(Trace::from_text(""), here(), "empty");
  const std::string deep = std::string(200'000, '[') + std::string(200'000, ']');
  EXPECT_REFUSED(Trace::from_text(replaced(text, "\"local\"", deep)), "damaged");
}

TEST_F(SavedTrace, WithAnyByteDamagedIsTheSameOrRefused) {
  for (size_t k = 0; k < text.size(); ++k) {
    std::string damaged = text;
    damaged[k] = static_cast<char>(damaged[k] ^ (1 << (k % 7)));
    try {
      EXPECT_EQ(Trace::from_text(k % 5 == 0 ? text.substr(0, k) : damaged).to_text(), text) << k;
    } catch (const InternalError& error) {
      ADD_FAILURE() << error.what();
    } catch (const Error& error) {
      EXPECT_TRUE(error.place().is_known()) << k;
    }
  }
}

}  // namespace
}  // namespace taut::test
