"""Schedules, and what Python is told of them."""

import copy
import ctypes
import html

import numpy as np

import taut

RANDOM = np.random.default_rng(0)
LEFT, RIGHT = (RANDOM.integers(-4, 5, (16, 16)).astype(np.float32) for _ in range(2))


def product():
    a, b = taut.placeholder((16, 16), "float32", "a"), taut.placeholder((16, 16), "float32", "b")
    k = taut.reduce_axis(16, "k")
    return a, b, taut.compute((16, 16), lambda i, j: taut.sum(a[i, k] * b[k, j], [k]), "c")


def multiply_tile(inputs, output):
    output += inputs[0] @ inputs[1]


def tile_intrinsic():
    a, b, k = taut.placeholder((4, 4), "float32"), taut.placeholder((4, 4), "float32"), taut.reduce_axis(4)
    tile = taut.compute((4, 4), lambda i, j: taut.sum(a[i, k] * b[k, j], [k]), "mma")
    return taut.Intrinsic(tile, [a, b], multiply_tile)


def accelerated(a, c, intrinsic, engine):
    s = taut.Schedule([c])
    i, j, row, column = s[c].tile(c.axis(0), c.axis(1), 4, 4)
    k, depth = s[c].split(c.reduce_axis(0), 4)
    s[c].reorder([i, j, k, row, column, depth]).tensorize(row, intrinsic)
    s[s.cache_read(a, "local", [c])].compute_at(s[c], k).ring_buffer(2).copy_with(engine)
    return s


def test_a_tile_of_a_reshape_holds_only_what_it_reads():
    src = taut.placeholder((1, 16, 16000, 21), "float16", "src")
    dst = taut.op.reshape(src, (1, 256000, 21))
    s = taut.Schedule([dst])
    ub = s.cache_read(src, "local.UB", [dst])
    s[ub].storage_align(ub.axis(1), 16, 0)
    h_o, h_i = s[dst].split_parts(dst.axis(1), 16)
    ub_outer, ub_inner = s[dst].split(h_i, 40)
    s[dst].reorder([dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)])
    s[ub].compute_at(s[dst], ub_outer)
    region = taut.infer_bound(s).region(ub)
    assert (int(region.allocated_elements()), region.extents()) == (13568, (1, 16, 40, 21))
    assert taut.verify_bounds(s).proved()

    x = RANDOM.integers(0, 2000, (1, 16, 16000, 21)).astype(np.float16)
    np.testing.assert_array_equal(taut.build(s, [src, dst])(x), x.reshape(1, 256000, 21))


def test_a_trace_prints_python_that_repeats_it():
    a, b, c = product()
    s = taut.Schedule([c])
    s.declare_scope("sché\udcff", capacity=1 << 20, alignment=64)
    near = s.cache_read(a, "sché\udcff", [c])
    s[near].pad_storage(near.axis(1), 32, float("nan")).reorder_storage([near.axis(1), near.axis(0)]).keep_box()
    s.pack(b, b.axis(1), 8, [c])
    partial = s.rfactor(c, s[c].split_parts(c.reduce_axis(0), 2)[0])
    s[partial].parallel(s[partial].fuse([partial.axis(0), partial.axis(1)]))
    s[c].vectorize(s[c].split(c.axis(1), 6, tail=taut.Tail.shift)[1])

    again = taut.Schedule([c])
    exec(s.trace().as_python(), {"s": again, "taut": taut})
    assert again.trace().to_text() == s.trace().to_text()
    np.testing.assert_array_equal(taut.build(again, [a, b, c])(LEFT, RIGHT), LEFT @ RIGHT)


def test_auto_schedule_gives_its_own_choices_as_python():
    a, b, c = product()
    d = taut.op.softmax(c)
    s = taut.Schedule([d])
    s[c].split(c.axis(0), 2)
    by_hand = copy.copy(s)
    choices = taut.auto_schedule(s)
    assert len(s.trace()) > len(by_hand.trace()) == 1
    exec(choices, {"s": by_hand, "taut": taut})
    assert repr(by_hand) == repr(s)
    np.testing.assert_allclose(taut.build(s, [a, b, d])(LEFT, RIGHT).sum(1), 1, rtol=1e-5)


def test_intrinsics_and_engines_may_be_python():
    a, b, c = product()

    def start(transfer):
        assert not transfer.levels
        ctypes.memmove(transfer.destination, transfer.source, transfer.burst_elements * transfer.element_bytes)
        return 0

    intrinsic, engine = tile_intrinsic(), taut.CopyEngine("dma", start, lambda ticket: None, max_levels=0)
    s = taut.Schedule([c])
    python = accelerated(a, c, intrinsic, engine).trace().as_python()
    exec(python, {"s": s, "taut": taut, "mma_intrinsic": intrinsic, "dma_engine": engine})
    np.testing.assert_array_equal(taut.build(s, [a, b, c], checked=True)(LEFT, RIGHT), LEFT @ RIGHT)


def test_a_simulated_engine_counts_its_transfers():
    a, b, c = product()
    engine = taut.SimulatedCopyEngine()
    taut.build(accelerated(a, c, tile_intrinsic(), engine), [a, b, c])(LEFT, RIGHT)
    assert (len(engine.transfers()), engine.in_flight(), engine.most_in_flight()) == (64, 0, 2)


def test_explain_counts_at_given_sizes_and_shows_its_picture():
    n = taut.size_var("n")
    x = taut.placeholder((n + 1,), "float32")
    y = taut.op.exp(x)
    z = taut.compute((n,), lambda i: y[i] + y[i + 1])
    s = taut.Schedule([z])
    s[y].compute_at(s[z], z.axis(0))
    report = taut.explain(s, sizes={n: 10})
    assert (report.stage(y).held, report.stage(y).computed) == (2, 20)
    page = taut.explain_as_html(s, sizes={n: 10})
    assert "<svg" in page and html.escape(page) in report._repr_html_()


def test_objects_say_what_they_are():
    a, b, c = product()
    s = taut.Schedule([c])
    assert repr(a) == "<taut.Tensor a: f32(16, 16)>"
    assert repr(a[c.axis(0), 1] * 2) == "a(i0, 1) * 2.0"
    assert repr(s[c]) == "<taut.Stage c: f32(16, 16), loops [i0, i1, k]>"
    assert repr(taut.build(s, [a, b, c])) == "<taut.Kernel (a: f32(16, 16), b: f32(16, 16), out c: f32(16, 16))>"
    assert repr(taut.Array((2,), "int8").as_read_only()) == "<taut.Array i8(2,), read-only>"
    assert "for k in 0..16" in repr(taut.lower(s, [a, b, c]))
    assert "vector_bytes=32" in repr(taut.find_target("haswell"))


def test_an_exported_library_loads(tmp_path):
    a, b, c = product()
    taut.export_kernel(taut.Schedule([c]), [a, b, c], tmp_path / "libproduct.so", name="times", strided=[a])
    assert ctypes.CDLL(tmp_path / "libproduct.so").times_run
    assert "times_run" in (tmp_path / "product.h").read_text()
