"""A tile of a reshape that reads 16 runs of rows. Its cache holds those, and not the whole tensor."""

import numpy as np

import taut

src = taut.placeholder((1, 16, 16000, 21), "float16", "src")
dst = taut.op.reshape(src, (1, 256000, 21))

s = taut.Schedule([dst])
ub = s.cache_read(src, "local.UB", [dst])
s[ub].storage_align(ub.axis(1), 16, 0)
h_o, h_i = s[dst].split_parts(dst.axis(1), 16)
ub_outer, ub_inner = s[dst].split(h_i, 40)
s[dst].reorder([dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)])
s[ub].compute_at(s[dst], ub_outer)
print(taut.infer_bound(s))
assert int(taut.infer_bound(s).region(ub).allocated_elements()) == 13568

kernel = taut.build(s, [src, dst])
x = np.random.default_rng(0).random((1, 16, 16000, 21)).astype(np.float16)
y = kernel(x)  # Given only its inputs, it makes its outputs.
kernel(x, y)  # Or it fills yours.
assert np.array_equal(y, x.reshape(1, 256000, 21))
