"""Functions, branches, loops, sequences and shapes from data, against ONNX Runtime."""

import signal

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import assert_same, by_onnxruntime, by_reference, by_taut, text_model, versioned

import taut


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def integers(*values):
    return np.array(values, np.int64)


class Counted:
    """A session of a model with a node `Probe`, which passes its input on and counts how often it is converted."""

    def __init__(self, graph, **options):
        self.conversions = 0
        self.plain = text_model(graph.replace("Probe", "Identity"))
        probe = {"Probe": taut.importer.Converter(self.convert)}
        self.session = taut.onnx.Session(text_model(graph).SerializeToString(), operators=probe, **options)

    def convert(self, node):
        self.conversions += 1
        return node.input(0)

    def check(self, **feed):
        assert_same(self.session.run(None, feed), by_onnxruntime(self.plain, feed))


def in_one_kernel(model, feed):
    graph = taut.importer.to_graph(taut.importer.parse_onnx(model.SerializeToString()))
    schedule = taut.Schedule(graph.outputs)
    taut.auto_schedule(schedule)
    outputs = taut.build(schedule, graph.arguments())(*feed.values())
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


def test_a_size_from_data_needs_no_new_kernel_when_it_changes():
    model = Counted("""(float[5] x) => (float[n, 2] y) <int64 zero = {0}, int64 one = {1}, int64[2] pairs = {-1, 2}> {
        a = Abs(x)  s = ReduceSum<keepdims = 0>(a)  n = Cast<to = 7>(s)  twice = Add(n, n)
        r = Range(zero, twice, one)  f = Cast<to = 1>(r)  p = Probe(f)  m = Mul(p, s)  y = Reshape(m, pairs) }""")
    for scale in 1, 7, 3, 0, 100:
        model.check(x=floats(5) * scale)
    assert model.conversions <= 2


def test_the_best_few_of_what_passes_may_be_fewer():
    model = Counted("""(float[9] x) => (float[n] y) <float zero = {0}, int64[1] three = {3}> {
        passes = Greater(x, zero)  kept = Compress(x, passes)  count = Shape(kept)  k = Min(count, three)
        best, at = TopK(kept, k)  y = Probe(best) }""")
    for shift in 0, -1, 5, -9:
        model.check(x=floats(9) + shift)
    assert model.conversions == 1


def test_a_computed_shape_may_hold_zero_and_minus_one():
    model = Counted("(float[2, 6] x, int64[2] s) => (float[a, b] y) { t = Neg(s)  y = Reshape(x, t) }")
    for shape in (3, 4), (0, 6), (-1, 3), (4, 3), (0, -1), (12, 1):
        model.check(x=floats(2, 6), s=-integers(*shape))
    with pytest.raises(taut.Error, match='Reshape node "y".*12 elements'):
        model.check(x=floats(2, 6), s=integers(-5, -2))


def test_a_range_of_floats_takes_its_numbers_from_data():
    model = Counted("(float a, float b, float d) => (float[n] y) { r = Range(a, b, d)  y = Probe(r) }")
    for numbers in (0, 2, 0.5), (3, -1, -0.75), (1, 0, 1):
        model.check(**dict(zip("abd", map(np.array, np.float32(numbers)))))
    assert model.conversions == 1


def test_axes_may_come_from_data():
    model = Counted("(float[2, 3] x, int64[1] a) => (float[n] y) { b = Abs(a)  y = ReduceMax<keepdims = 0>(x, b) }")
    for axis in 0, -1, 0:
        model.check(x=floats(2, 3), a=integers(axis))


BROADCAST = """(float[n] a, float[m] b) => (float[k] y, int64[1] s) { y = Add(a, b)  z = Sub(b, a)  s = Shape(z) }"""
COPIED_EXTENT = """(float[2, n] x) => (float[a, b] y) <int64[1] rest = {-1}> {
    n = Shape<start = 1>(x)  s = Concat<axis = 0>(n, rest)  y = Reshape(x, s) }"""


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        (BROADCAST, [[(2,), (2,)], [(3,), (3,)], [(1,), (4,)], [(5,), (1,)], [(0,), (1,)], [(1,), (0,)], [(1,), (1,)]]),
        (COPIED_EXTENT, [[(2, 3)], [(2, 4)], [(2, 0)], [(2, 1)]]),
        ("(float[None, None] x) => (float[a, b] y) { y = Neg(x) }", [[(2, 2)], [(2, 3)], [(4, 1)]]),
    ],
)
def test_an_open_dimension_means_the_same_at_every_size(graph, shapes):
    model = Counted(graph, kept_kernels=1)
    for sizes in shapes:
        feed = {value.name: floats(*shape) for value, shape in zip(model.plain.graph.input, sizes)}
        model.check(**feed)
        assert_same(in_one_kernel(model.plain, feed), by_onnxruntime(model.plain, feed))


def test_an_open_dimension_may_decide_a_rank():
    model = Counted("(float[n, m] x) => (float[] y) { y = Squeeze(x) }", kept_kernels=1)
    for shape in (2, 3), (3, 4), (1, 4), (5, 1), (1, 1), (6, 7):
        model.check(x=floats(*shape))


def test_a_branch_that_is_not_taken_neither_runs_nor_shapes_the_result():
    model = Counted("""(float[3] x, int64[2] i) => (float[n] y) <int64 three = {3}> {
        top = ReduceMax<keepdims = 0>(i)  fits = Less(top, three)
        z = If(fits) <then_branch = a () => (float[2] g) { g = Gather(x, i) },
                      else_branch = b () => (float[3] m) { m = Neg(x) }>
        y = Probe(z) }""")
    for indices in (0, 2), (9, 1), (1, 1), (5, 5):
        model.check(x=floats(3), i=integers(*indices))
    assert model.conversions == 2


def test_branches_of_one_shape_fit_in_one_kernel():
    model = text_model("""(float[3] x, bool c) => (float[3] y) {
        y = If(c) <then_branch = a () => (float[3] g) { g = Abs(x) }, else_branch = b () => (float[3] m) { m = Neg(x) }> }""")
    for condition in True, False:
        feed = {"x": floats(3), "c": np.array(condition)}
        assert_same(in_one_kernel(model, feed), by_onnxruntime(model, feed))


def loop(body, limit="limit", outputs="float[n] y, float[r, n] all"):
    return f"""(float[n] x) => ({outputs}) <int64 limit = {{6}}, bool go = {{1}}, float ten = {{10}}> {{
        y, all = Loop({limit}, go, x) <body = b (int64 t, bool c, float[n] s) => (bool d, float[n] u, float[n] v) {{ {body} }}> }}"""


COUNTED = "d = Identity(c)  f = Cast<to = 1>(t)  u = Add(s, f)  v = Mul(u, x)"
UNTIL_LARGE = "u = Add(s, s)  v = Neg(u)  a = Abs(u)  m = ReduceMax<keepdims = 0>(a)  d = Less(m, ten)"
GROWING = "d = Identity(c)  u = Concat<axis = 0>(s, x)  v = ReduceSum(u)"


@pytest.mark.parametrize("graph", [loop(COUNTED), loop(UNTIL_LARGE), loop(UNTIL_LARGE, '""'), loop(GROWING)])
def test_a_loop_runs_on_any_sizes(graph):
    model = Counted(graph, kept_kernels=1)
    for length in 3, 4, 1, 5:
        model.check(x=floats(length))


@pytest.mark.parametrize(
    "graph",
    [loop(COUNTED), loop(GROWING), loop(UNTIL_LARGE, outputs="float[n] y"), loop(UNTIL_LARGE, '""', "float[n] y")],
)
def test_a_loop_fits_in_one_kernel(graph):
    model = text_model(graph)
    if len(model.graph.output) == 1:
        del model.graph.node[0].output[1], model.graph.node[0].attribute[0].g.output[2]
    assert_same(in_one_kernel(model, {"x": floats(3)}), by_onnxruntime(model, {"x": floats(3)}))


def test_a_loop_reads_nothing_in_rounds_that_do_not_run():
    model = Counted("""(float[3] x, int64 rounds, int64 at) => (float y) <float zero = {0}> {
        y = Loop(rounds, "", zero) <body = b (int64 t, bool c, float s) => (bool d, float u) {
            d = Identity(c)  g = Gather(x, at)  u = Add(s, g) }> }""")
    for rounds, at in (2, 1), (0, 7), (5, 0):
        model.check(x=floats(3), rounds=np.array(rounds), at=np.array(at))
    with pytest.raises(taut.Error, match='Gather node "g"'):
        model.check(x=floats(3), rounds=np.array(1), at=np.array(7))


def test_a_loop_that_fills_a_sequence_compiles_its_body_a_few_times_only():
    model = Counted("""(int64[n] counts) => (int64[m] y) <int64[1] zero = {0}, bool go = {1}> {
        n = Size(counts)  none = SequenceEmpty<dtype = 7>()
        all = Loop(n, go, none) <body = b (int64 t, bool c, seq(int64[k]) s) => (bool d, seq(int64[k]) u) {
            d = Identity(c)  count = Gather(counts, t)  shape = Unsqueeze(count, zero)  run = Expand(t, shape)
            p = Probe(run)  u = SequenceInsert(s, p) }>
        y = ConcatFromSequence<axis = 0>(all) }""")
    for seed in range(3):
        model.check(counts=np.random.default_rng(seed).integers(2, 9, 30))
    assert model.conversions <= 4


def test_a_loop_that_never_ends_can_be_interrupted():
    model = text_model("""(float x) => (float y) {
        y = Loop("", "", x) <body = b (int64 t, bool c, float s) => (bool d, float u) { d = Identity(c)  u = Neg(s) }> }""")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    with pytest.raises(KeyboardInterrupt):
        by_taut(model, {"x": np.array(1, np.float32)})
    signal.signal(signal.SIGALRM, before)


def test_a_scan_takes_any_axes_and_directions():
    model = text_model("""(float[2] h, float[2, n] x) => (float[2] y, float[2, n] all) {
        y, all = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
            body = b (float[2] s, float[2] r) => (float[2] u, float[2] v) { m = Mul(s, r)  u = Tanh(m)  v = Add(u, h) }>(h, x) }""")
    feed = {"h": floats(2), "x": floats(2, 5)}
    for run in by_taut, in_one_kernel:
        assert_same(run(model, feed), by_onnxruntime(model, feed))


def with_functions(graph, *functions):
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    parsed = [onnx.parser.parse_function(f"{header} {function}") for function in functions]
    return versioned(onnx.parser.parse_graph(f"model {graph}"), 21, parsed)


def test_a_function_takes_attributes_defaults_and_optional_inputs():
    model = with_functions(
        "(float[4] x) => (float[4] a, float[4] b) <float low = {0.1}> { a = local.Outer<slope = 0.5>(x)  b = local.Inner(x, low) }",
        "Inner<alpha: float = 0.25> (x, low) => (y) { r = LeakyRelu<alpha: float = @alpha>(x)  y = Clip(r, low) }",
        "Outer<slope> (x) => (y) { n = Neg(x)  y = local.Inner<alpha: float = @slope>(n) }",
    )
    assert_same(by_taut(model, {"x": floats(4)}), by_onnxruntime(model, {"x": floats(4)}))


def test_overloads_of_a_function_are_told_apart():
    model = with_functions(
        "(float[4] x) => (float[4] y) { y = local.F(x) }", "F (x) => (y) { y = Neg(x) }", "F (x) => (y) { y = Abs(x) }"
    )
    model.functions[0].overload, model.functions[1].overload, model.graph.node[0].overload = "neg", "abs", "neg"
    assert_same(by_taut(model, {"x": floats(4)}), [-floats(4)])


def test_a_function_that_calls_itself_is_refused():
    model = with_functions(
        "(float[4] x) => (float[4] y) { y = local.F(x) }", "F (x) => (y) { a = local.F(x)  y = local.F(a) }"
    )
    with pytest.raises(taut.Error, match="nest over 64 deep") as refusal:
        by_taut(model, {"x": floats(4)})
    assert len(str(refusal.value)) < 1000


def test_sequences_and_optionals_cross_the_boundary():
    model = text_model("""(seq(float[n]) s, optional(float[2]) o) => (seq(float[n]) r, bool has) {
        has = OptionalHasElement(o)  r = SequenceMap<body = b (float[n] e) => (float[n] f) { f = Neg(e) }>(s) }""")
    session = taut.onnx.Session(model.SerializeToString())
    assert [value.type for value in session.get_inputs()] == ["seq(tensor(float))", "optional(tensor(float))"]
    assert_same(session.run(None, {"s": [floats(2), floats(3)]}), [[-floats(2), -floats(3)], np.array(False)])
    assert_same(session.run(None, {"s": [], "o": floats(2)}), [[], np.array(True)])


@pytest.mark.parametrize("name", ["int4", "uint2", "float4_e2m1fn", "float6_e3m2fn", "float8_e4m3fnuz"])
def test_narrow_types_are_read_moved_and_given_back(name):
    values = np.array([0, 1, 2, 3, 1, 0, 3]).astype(getattr(ml_dtypes, name))
    weights = numpy_helper.from_array(values, "w")
    x, y = (helper.make_tensor_value_info(name, weights.data_type, [None]) for name in "xy")
    model = versioned(
        helper.make_graph([helper.make_node("Concat", "xw", "y", axis=0)], "model", [x], [y], [weights]), 25
    )
    assert_same(by_taut(model, {"x": values[:3]}), by_reference(model, {"x": values[:3]}))


def test_a_sparse_initializer_is_made_dense():
    model = text_model("(float[2, 2] x) => (float[2, 2] y) { y = Add(x, w) }")
    values, indices = numpy_helper.from_array(floats(2), "w"), numpy_helper.from_array(integers([0, 1], [1, 1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    assert_same(by_taut(model, {"x": floats(2, 2)}), by_onnxruntime(model, {"x": floats(2, 2)}))
