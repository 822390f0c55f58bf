"""Tutorial 2: where a stage is computed decides what it holds, and how much of it is computed twice."""

import copy

import numpy as np

import taut

image = taut.placeholder((66, 66), "int32", "image")
rows = taut.compute((66, 64), lambda y, x: image[y, x] + image[y, x + 1] + image[y, x + 2], "rows")
blur = taut.compute((64, 64), lambda y, x: rows[y, x] + rows[y + 1, x] + rows[y + 2, x], "blur")


def report(name: str, s: taut.Schedule) -> None:
    cost = taut.explain(s).stage(rows)
    print(f"{name}: holds {cost.held}, computes {cost.computed}")


whole = taut.Schedule([blur])
report("whole", whole)

per_row = taut.Schedule([blur])
per_row[rows].compute_at(per_row[blur], blur.axis(0))
report("per row", per_row)

sliding = copy.copy(per_row)
sliding[rows].store_root()
report("sliding", sliding)

tiled = taut.Schedule([blur])
y_outer, x_outer, y_inner, x_inner = tiled[blur].tile(blur.axis(0), blur.axis(1), 8, 32)
tiled[blur].parallel(y_outer).vectorize(x_inner)
tiled[rows].compute_at(tiled[blur], x_outer).vectorize(rows.axis(1))
report("tiled", tiled)

pixels = np.arange(66 * 66, dtype=np.int32).reshape(66, 66) % 251
expected = sum(pixels[y : y + 64, x : x + 64] for y in range(3) for x in range(3))
for s in whole, per_row, sliding, tiled:
    assert np.array_equal(taut.build(s, [image, blur])(pixels), expected)
