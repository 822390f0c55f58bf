"""Tutorial 4: a matrix product, made fast in three steps."""

import timeit

import numpy as np

import taut

n = 500
a, b = taut.placeholder((n, n), "float32", "A"), taut.placeholder((n, n), "float32", "B")
k = taut.reduce_axis(n, "k")
c = taut.compute((n, n), lambda i, j: taut.sum(a[i, k] * b[k, j], [k]), "C")

left, right = np.random.default_rng(0).integers(0, 8, (2, n, n)).astype(np.float32)
s = taut.Schedule([c])


def measure(step: str) -> None:
    kernel, out = taut.build(s, [a, b, c]), np.empty((n, n), np.float32)
    best = min(timeit.repeat(lambda: kernel(left, right, out), number=1, repeat=5))
    print(f"{step}: {2 * n**3 / best / 1e9:.0f} GFLOP/s")
    assert np.array_equal(out, left @ right)


measure("as written")

# 1. Keep a tile of C in registers.
target = taut.find_target()
width = target.vector_registers // 8 * target.lanes("float32")
strip, panel, row, lane = s[c].tile(c.axis(0), c.axis(1), 6, width)
s[c].reorder([panel, strip, k, row, lane]).unroll(row).vectorize(lane)
measure("a tile in registers")

# 2. Copy the columns of B that a panel reads, so that they lie together.
packed = s.cache_read(b, "packed", [c])
s[packed].compute_at(s[c], panel).vectorize(packed.axis(1))
measure("B packed")

# 3. Share the panels among threads.
s[c].parallel(panel)
measure("on all threads")
