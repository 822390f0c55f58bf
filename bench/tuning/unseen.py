"""Ten kernels that no rule of the automatic schedule was written for."""

import statistics
from collections.abc import Iterator

from racing import arrays_for, automatic_and_tuned, best_times

import taut
from taut import Tensor, cast, compute, reduce_axis


def given(*shape: int, dtype: str = "float32") -> Tensor:
    return taut.placeholder(shape, dtype)


def kernels() -> Iterator[tuple[str, list[Tensor]]]:
    a, b, k = given(256, 256), given(256, 256), reduce_axis(256)
    yield "Min-plus product", [a, b, compute((256, 256), lambda i, j: taut.reduce_min(a[i, k] + b[k, j], [k]))]
    yield "L1 distances", [a, b, compute((256, 256), lambda i, j: taut.sum(taut.abs(a[i, k] - b[j, k]), [k]))]

    codes, word = given(1024, 8, dtype="uint32"), reduce_axis(8)
    hamming = compute((1024, 1024), lambda i, j: taut.sum(taut.popcount(codes[i, word] ^ codes[j, word]), [word]))
    yield "Hamming distances", [codes, hamming]

    bodies, other = given(2048, 3), reduce_axis(2048)

    def pull(i: taut.Expr, j: taut.Expr) -> taut.Expr:
        dx, dy, dz = (bodies[i, d] - bodies[j, d] for d in range(3))
        return 1 / taut.sqrt(dx * dx + dy * dy + dz * dz + 0.01)

    yield "N-body potential", [bodies, compute((2048,), lambda i: taut.sum(pull(i, other), [other]))]

    left, right = given(135, 295, dtype="uint8"), given(135, 295, dtype="uint8")
    dy, dx = reduce_axis(8), reduce_axis(8)

    def mismatch(y: taut.Expr, x: taut.Expr, d: taut.Expr) -> taut.Expr:
        difference = cast("int16", left[y + dy, x + dx]) - cast("int16", right[y + dy, x + dx + d])
        return taut.sum(taut.abs(difference), [dy, dx])

    yield "Block matching", [left, right, compute((128, 256, 32), mismatch)]

    signal, taps, tap = given(4 * 65536 + 64), given(64), reduce_axis(64)
    yield (
        "Decimating FIR",
        [signal, taps, compute((65536,), lambda i: taut.sum(signal[4 * i + tap] * taps[tap], [tap]))],
    )

    def relaxed(u: Tensor) -> Tensor:
        steps = [(0, 1, 1), (2, 1, 1), (1, 0, 1), (1, 2, 1), (1, 1, 0), (1, 1, 2)]
        shape = [int(extent) - 2 for extent in u.shape()]
        return compute(shape, lambda z, y, x: sum(u[z + p, y + q, x + r] for p, q, r in steps) / 6)

    heat = given(134, 134, 134)
    yield "Three steps of 3-D Jacobi", [heat, relaxed(relaxed(relaxed(heat)))]

    cube, rows, columns = given(64, 64, 64), given(64, 32), given(64, 32)
    p, q = reduce_axis(64), reduce_axis(64)
    mttkrp = compute((64, 32), lambda i, r: taut.sum(cube[i, p, q] * rows[p, r] * columns[q, r], [p, q]))
    yield "MTTKRP", [cube, rows, columns, mttkrp]

    small, m = given(16384, 5, 5), reduce_axis(5)
    yield (
        "Many 5 x 5 products",
        [small, compute(small.shape(), lambda n, i, j: taut.sum(small[n, i, m] * small[n, m, j], [m]))],
    )

    mask, u, v = given(1038, 1038, dtype="uint8"), reduce_axis(15), reduce_axis(15)
    yield "15 x 15 dilation", [mask, compute((1024, 1024), lambda y, x: taut.reduce_max(mask[y + u, x + v], [u, v]))]


def measure(seconds: float) -> None:
    print("| Kernel | Automatic, ms | Tuned, ms | Gain |\n|---|---|---|---|")
    gains = []
    for name, arguments in kernels():
        automatic, tuned = best_times(automatic_and_tuned(arguments, arrays_for(arguments), seconds))
        gains.append(automatic / tuned)
        print(f"| {name} | {automatic * 1e3:.3g} | {tuned * 1e3:.3g} | {gains[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {statistics.geometric_mean(gains):.2f} |")
