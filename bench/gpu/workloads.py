"""The kernels and models of scripts/gpu-check. Each is written once, for Taut's operators and for PyTorch's."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Workload(NamedTuple):
    #: Takes the operators, and a number by which to divide its largest size.
    define: Callable[[Any, int], Any]
    #: The least share of a copy's bandwidth, or else the most time as a multiple of eager PyTorch's.
    least_bandwidth: float | None = None
    most_time: float | None = None
    tolerance: float = 1e-4
    #: The bytes that it must move, if they are not those of all its inputs and its output.
    moved_bytes: int | None = None


def reshape(f: Any, shrink: int) -> Any:
    batch = max(16 // shrink, 1)
    return f.reshaped_copy(f.input((batch, 16, 16000, 21), "float16"), (batch, 256000, 21))


def transpose(f: Any, shrink: int) -> Any:
    return f.transposed_copy(f.input((8192 // shrink, 8192)), (1, 0))


def softmax(f: Any, shrink: int) -> Any:
    return f.softmax(f.input((16384 // shrink, 4096)))


def layer_norm(f: Any, shrink: int) -> Any:
    return f.layer_norm(f.input((16384 // shrink, 4096)), f.input((4096,)), f.input((4096,)))


def embedding_bag(f: Any, shrink: int) -> Any:
    rows = 4_000_000 // shrink
    return f.embedding_bag(f.input((rows, 128)), f.input((16384 // shrink, 32), "int64", below=rows))


def product(dtype: str) -> Callable[[Any, int], Any]:
    return lambda f, shrink: f.matmul(f.input((4096 // shrink, 4096), dtype), f.input((4096, 4096), dtype))


def minilm(f: Any, shrink: int) -> Any:
    """The architecture of all-MiniLM-L6-v2, on 32 sequences of 128 tokens."""
    batch, tokens, width, heads, words = max(32 // shrink, 1), 128, 384, 12, 30522

    def linear(x: Any, before: int, after: int) -> Any:
        return f.linear(x, f.input((before, after), scale=before**-0.5), f.input((after,), scale=0.1))

    def normalized(x: Any) -> Any:
        return f.layer_norm(x, f.input((width,)), f.input((width,), scale=0.1))

    def in_heads(x: Any) -> Any:
        return f.transpose(f.reshape(x, (batch, tokens, heads, width // heads)), (0, 2, 1, 3))

    x = f.rows(f.input((words, width)), f.input((batch, tokens), "int64", below=words))
    x = normalized(f.add(x, f.input((tokens, width))))
    for _ in range(6):
        attended = f.attention(*[in_heads(linear(x, width, width)) for _ in range(3)])
        attended = f.reshape(f.transpose(attended, (0, 2, 1, 3)), (batch, tokens, width))
        x = normalized(f.add(x, linear(attended, width, width)))
        x = normalized(f.add(x, linear(f.gelu(linear(x, width, 4 * width)), 4 * width, width)))
    return x


def resnet18(f: Any, shrink: int) -> Any:
    """With its normalisations folded into the weights and biases, on 8 images."""

    def conv(x: Any, before: int, after: int, taps: int, stride: int) -> Any:
        weights = f.input((after, before, taps, taps), scale=(before * taps * taps) ** -0.5)
        return f.conv(x, weights, f.input((after,), scale=0.1), stride, taps // 2)

    x = f.max_pool(f.relu(conv(f.input((max(8 // shrink, 1), 3, 224, 224)), 3, 64, 7, 2)))
    before = 64
    for after in 64, 64, 128, 128, 256, 256, 512, 512:
        stride = after // before
        branch = conv(f.relu(conv(x, before, after, 3, stride)), after, after, 3, 1)
        x = f.relu(f.add(branch, x if stride == 1 else conv(x, before, after, 1, stride)))
        before = after
    return f.linear(f.image_means(x), f.input((512, 1000), scale=512**-0.5), f.input((1000,), scale=0.1))


WORKLOADS = {
    "reshape": Workload(reshape, least_bandwidth=0.85, tolerance=0),
    "transpose": Workload(transpose, least_bandwidth=0.85, tolerance=0),
    "softmax": Workload(softmax, least_bandwidth=0.85),
    "layer_norm": Workload(layer_norm, least_bandwidth=0.85),
    "embedding_bag": Workload(embedding_bag, least_bandwidth=0.85, moved_bytes=16384 * (33 * 128 * 4 + 32 * 8)),
    "sgemm": Workload(product("float32"), most_time=1.15),
    "bf16_product": Workload(product("bfloat16"), most_time=1.6, tolerance=1e-2),
    "minilm": Workload(minilm, most_time=1.0, tolerance=1e-3),
    "resnet18": Workload(resnet18, tolerance=1e-3),
}
