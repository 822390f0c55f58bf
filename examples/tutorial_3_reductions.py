"""Tutorial 3: a sum of any length, spread over threads and over vector lanes."""

import numpy as np

import taut

n = taut.size_var("n")
x = taut.placeholder((n,), "float32", "x")
k = taut.reduce_axis(n, "k")
squares = taut.compute((), lambda: taut.sum(x[k] * x[k], [k]), "squares")

s = taut.Schedule([squares])
chunk, within = s[squares].split(k, 8192)
partial = s.rfactor(squares, chunk)
s[partial].parallel(partial.axis(0))
s[partial].vectorize(s[partial].split(within, 16)[1])
print(s)

kernel = taut.build(s, [x, squares], checked=True)
total = kernel(np.full(100_000, 2, np.float32))
for stage in kernel.profile():
    print(f"{stage.name}: {stage.evaluations}")
assert total == 400_000
