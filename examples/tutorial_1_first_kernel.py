"""Tutorial 1: say what to compute, say how, look at the loops, and run them. docs/tutorial.md explains each step."""

import numpy as np

import taut

x = taut.placeholder((21,), "float32", "x")
y = taut.compute((21,), lambda i: 2 * x[i] + 1, "y")

s = taut.Schedule([y])
outer, inner = s[y].split(y.axis(0), 8)
s[y].vectorize(inner)
print(taut.lower(s, [x, y]))

kernel = taut.build(s, [x, y])
out = kernel(np.arange(21, dtype=np.float32))
print(f"y[20] = {out[20]:g}")
assert out[20] == 41

try:
    s[y].split(y.axis(0), 4)
except taut.Error as error:
    print(error)
