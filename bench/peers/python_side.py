"""Runs one kernel in PyTorch or ONNX Runtime, for python.cc: python_side.py KERNEL THREADS OUTPUT INPUT...

Each line of the standard input is a request, and gets a line in reply: `version` names the package, `call` saves the
result in OUTPUT, and `turn` gives the best time of a turn of calls, in seconds.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Peer(NamedTuple):
    version: str
    call: Callable[[], Any]
    result: Callable[[], Array]


def attention(threads: int, *inputs: Array, is_causal: bool = False) -> Peer:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    # Its fused kernel needs a batch axis. A clone is aligned as PyTorch likes.
    q, k, v = (torch.from_numpy(x)[None].clone() for x in inputs)
    call = partial(torch.nn.functional.scaled_dot_product_attention, q, k, v, is_causal=is_causal)
    return Peer(f"PyTorch {torch.__version__}", call, lambda: call().numpy())


def four_bit_gemv(threads: int, weights: Array, scales: Array, x: Array) -> Peer:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    # From the layout of four_bit_gemv.h to MatMulNBits's, where a byte has two neighbours in a row.
    panels, groups, panel_rows = scales.shape
    rows = panels * panel_rows
    halves = np.stack([weights & 15, weights >> 4])  # half, panel, group, quad, row, k
    nibbles = halves.transpose(1, 4, 2, 0, 3, 5).reshape(rows, groups, -1)
    constants = {"w": nibbles[..., ::2] | (nibbles[..., 1::2] << 4), "s": scales.transpose(0, 2, 1).reshape(-1)}

    sizes: dict[str, Any] = {"K": x.size, "N": rows, "bits": 4, "block_size": x.shape[1], "accuracy_level": 4}
    graph = helper.make_graph(
        [helper.make_node("MatMulNBits", ["x", "w", "s"], ["y"], domain="com.microsoft", **sizes)],
        "gemv",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, x.size])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, rows])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    # Bound arrays leave Python the least to do in a call.
    binding = session.io_binding()
    y = onnxruntime.OrtValue.ortvalue_from_numpy(np.empty((1, rows), np.float32))
    binding.bind_cpu_input("x", x.reshape(1, -1))
    binding.bind_ortvalue_output("y", y)
    call = partial(session.run_with_iobinding, binding)

    def result() -> Array:
        call()
        return np.array(y.numpy())

    return Peer(f"ONNX Runtime {onnxruntime.__version__}", call, result)


KERNELS: dict[str, Callable[..., Peer]] = {
    "attention": attention,
    "causal_attention": partial(attention, is_causal=True),
    "four_bit_gemv": four_bit_gemv,
}


def best_of_turn(call: Callable[[], Any]) -> float:
    """Takes a turn as race.cc does."""
    end = time.perf_counter() + 0.03
    call()
    call()
    times: list[float] = []
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    time.sleep(0.1)  # Its idle threads spin for a long while, which would slow the next contender.
    return min(times)


def main() -> None:
    kernel, threads, output, *inputs = sys.argv[1:]
    peer = KERNELS[kernel](int(threads), *map(np.load, inputs))
    requests: dict[str, Callable[[], object]] = {
        "version": lambda: peer.version,
        "call": lambda: np.save(output, peer.result()),
        "turn": lambda: best_of_turn(peer.call),
    }
    for line in sys.stdin:
        print(requests[line.strip()](), flush=True)


if __name__ == "__main__":
    main()
