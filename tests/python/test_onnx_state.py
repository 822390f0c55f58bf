"""Sessions that keep state from run to run, and that time their stages."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_same, by_onnxruntime, text_model

import taut

DECODER = text_model("""(float[b, 2, n, 4] past, float[b, 2, m, 4] token, int64[1] at, float total)
    => (float[b, 2, 1, 4] y, float[b, 2, k, 4] present, float next) <int64[1] axes = {2}> {
    present = Concat<axis = 2>(past, token)  first = Gather<axis = 2>(present, at)
    sums = ReduceSum(present, axes)  y = Add(sums, first)  next = Neg(total) }""")
START = {"past": np.zeros((1, 2, 0, 4), np.float32), "total": np.ones((), np.float32)}


def decoder(state=None):
    return taut.onnx.Session(DECODER.SerializeToString(), state=state or {"past": "present", "total": "next"})


def step(count, at=0):
    return {"token": np.random.default_rng(count).integers(0, 9, (1, 2, count, 4)).astype("f"), "at": np.array([at])}


def test_a_cache_grows_in_place_and_what_was_given_stays():
    session, state, given, expected = decoder(), START, [], []
    for count in 3, 1, 1, 0, 2, 300, 1:
        given.append(session.run(None, step(count) | ({} if given else START)))
        expected.append(by_onnxruntime(DECODER, step(count) | state))
        state = {"past": expected[-1][1], "total": expected[-1][2]}
    assert_same(given, expected)
    assert np.shares_memory(given[1][1], given[4][1]) and np.shares_memory(given[5][1], given[6][1])
    assert not given[0][1].flags.writeable


def test_giving_an_input_starts_again_and_a_failed_run_changes_nothing():
    session = decoder()
    earlier = session.run(None, step(5) | START)[1]
    session.run(None, step(2) | {"past": earlier[:, :, :1]})
    with pytest.raises(taut.Error, match="Gather"):
        session.run(None, step(1, at=99))
    tokens = [step(5)["token"][:, :, :1], step(2)["token"], step(1)["token"]]
    assert_same(session.run(["present"], step(1)), [np.concatenate(tokens, 2)])
    assert_same([earlier], [step(5)["token"]])


@pytest.mark.parametrize(
    ("state", "cause"),
    [({"past": "absent"}, "no output"), ({"absent": "y"}, "absent"), ({"at": "next"}, "cannot stand for")],
)
def test_state_must_pair_an_input_with_an_output_like_it(state, cause):
    with pytest.raises(taut.Error, match=cause):
        decoder(state)


def test_the_first_run_needs_the_state():
    with pytest.raises(taut.Error, match="not given: past, total"):
        decoder().run(None, step(1))


def test_stages_are_timed_under_the_names_of_their_nodes():
    model = text_model(
        "(float[n, 64] x, float[64, 48] w) => (float[n, 48] y) { [product] p = MatMul(x, w)  y = Relu(p) }"
    )
    session = taut.onnx.Session(model.SerializeToString(), profiled=True, kept_kernels=1)
    for rows in 7, 240, 240:  # The second plan has a symbolic size.
        session.run(None, {"x": np.ones((rows, 64), "f"), "w": np.ones((64, 48), "f")})
    (stage,) = session.stage_times()
    assert (stage.name, stage.place) == ("y", 'MatMul node "product" (opset 28)') and stage.seconds > 0
    assert 1 <= stage.operations / (2 * 2 * 240 * 64 * 48) < 1.4
    assert stage.bytes == 2 * 4 * (240 * 64 + 64 * 48 + 240 * 48)

    for_perf = Path(f"/tmp/perf-{os.getpid()}.map")
    assert " compute.y." in for_perf.read_text()
    for_perf.unlink()
    with pytest.raises(taut.Error, match="profiled"):
        decoder().stage_times()
