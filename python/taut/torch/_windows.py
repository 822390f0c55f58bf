"""The entries for convolution and pooling, and for their gradients."""

import math
from collections.abc import Sequence
from typing import Any

from taut import DType, Expr, Tensor, is_float, op
from taut.torch._table import Result, Size, Unsupported, along, aten, constant, cropped, lowers, swapped


def _per_axis(setting: Sequence[Size] | int, rank: int) -> list[int]:
    """One number stands for all the axes."""
    given = [setting] if isinstance(setting, int) else [constant(size) for size in setting]
    return given * rank if len(given) == 1 else given


def _movement(rank: int, strides: Sequence[Size], pads: Sequence[Size], dilations: Sequence[Size]) -> dict[str, Any]:
    settings = {"strides": strides, "dilations": dilations, "pad_before": pads, "pad_after": pads}
    return {name: _per_axis(setting, rank) for name, setting in settings.items()}


@lowers(aten.convolution)
def _convolution(
    out: Result,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    strides: Sequence[Size],
    pads: Sequence[Size],
    dilations: Sequence[Size],
    is_transposed: bool,
    output_padding: Sequence[Size],
    groups: Size,
) -> Tensor:
    rank = x.rank() - 2
    x, weights, movement = out.wide(x), out.wide(weights), _movement(rank, strides, pads, dilations)
    if is_transposed:
        extra = _per_axis(output_padding, rank)
        y = op.conv_transpose(x, weights, output_padding=extra, groups=constant(groups), **movement)
    else:
        y = op.conv(x, weights, groups=constant(groups), **movement)
    return y if bias is None else op.add(y, along(out.wide(bias), 1, x.rank()))


def _gradient_of_weights(
    x: Tensor, grad: Tensor, shape: Sequence[Expr], groups: int, movement: dict[str, Any]
) -> Tensor:
    """It is a convolution too: of x by the gradient, with batch and channels exchanged, and strides and dilations."""
    batch, _, *space = x.shape()
    by_group = swapped(op.reshape(x, [batch, groups, shape[1], *space]), 0, 2)
    exchanged = movement | {"strides": movement["dilations"], "dilations": movement["strides"]}
    sums = op.conv(
        op.reshape(by_group, [shape[1], batch * groups, *space]), swapped(grad, 0, 1), groups=groups, **exchanged
    )
    return cropped(swapped(sums, 0, 1), shape)


@lowers(aten.convolution_backward)
def _convolution_backward(
    out: Result,
    grad: Tensor,
    x: Tensor,
    weights: Tensor,
    _bias_shape: Any,
    strides: Sequence[Size],
    pads: Sequence[Size],
    dilations: Sequence[Size],
    is_transposed: bool,
    _output_padding: Sequence[Size],
    groups: Size,
    _wanted: Sequence[bool],
) -> list[Tensor]:
    movement, groups = _movement(x.rank() - 2, strides, pads, dilations), constant(groups)
    if is_transposed:
        of_x = op.conv(grad, weights, groups=groups, **movement)
        of_weights = _gradient_of_weights(grad, x, weights.shape(), groups, movement)
    else:
        unread = [stride - 1 for stride in movement["strides"]]  # At most so much of x lies beyond the last window.
        of_x = op.conv_transpose(grad, weights, output_padding=unread, groups=groups, **movement)
        of_weights = _gradient_of_weights(x, grad, weights.shape(), groups, movement)
    return [cropped(of_x, x.shape()), of_weights, op.reduce_sum(grad, [0, *range(2, grad.rank())])]


def _rank_of_pool(out: Result) -> int:
    return 3 if "pool3d" in str(out.node.target) else 2


def _batched(x: Tensor, rank: int) -> Tensor:
    return x if x.rank() == rank + 2 else op.expand_dims(x, [0])


@lowers(aten.max_pool2d_with_indices, aten.max_pool3d_with_indices)
def _max_pool(out: Result, x: Tensor, window: Any, strides: Any, pads: Any, dilations: Any, ceil: bool) -> list[Tensor]:
    rank = _rank_of_pool(out)
    x, window, movement = (
        _batched(x, rank),
        _per_axis(window, rank),
        _movement(rank, strides or window, pads, dilations),
    )
    return [pool(x, window, partial_windows=ceil, **movement) for pool in (op.max_pool, op.argmax_pool)]


@lowers(aten.max_pool2d_with_indices_backward, aten.max_pool3d_with_indices_backward)
def _max_pool_backward(out: Result, grad: Tensor, *others: Any) -> Tensor:
    rank, positions = _rank_of_pool(out), others[-1]

    def flat(image: Tensor) -> Tensor:
        return op.reshape(image, [*image.shape()[:-rank], math.prod(image.shape()[-rank:])])

    zeros = flat(op.full(out.shape, 0, out.working))
    return op.scatter_elements(zeros, flat(positions), flat(out.wide(grad)), -1, combine=op.Combine.add)


@lowers(aten.avg_pool2d, aten.avg_pool3d)
def _average_pool(
    out: Result, x: Tensor, window: Any, strides: Any, pads: Any, ceil: bool, counts_padding: bool, divisor: int | None
) -> Tensor:
    if not is_float(x.dtype()):
        raise Unsupported("on integers")
    rank = _rank_of_pool(out)
    x, window, movement = _batched(x, rank), _per_axis(window, rank), _movement(rank, strides or window, pads, [1])
    if divisor is None:
        return op.average_pool(x, window, partial_windows=ceil, count_padding=counts_padding, **movement)
    # With this much padding every window is whole, so each mean is over as many taps.
    movement["pad_after"] = [pad + size for pad, size in zip(movement["pad_after"], window, strict=True)]
    means = op.average_pool(out.wide(x), window, count_padding=True, **movement)
    return op.multiply(cropped(means, [*x.shape()[:2], *out.shape[-rank:]]), math.prod(window) / divisor)


@lowers(aten.avg_pool2d_backward, aten.avg_pool3d_backward)
def _average_pool_backward(
    out: Result,
    grad: Tensor,
    _x: Tensor,
    window: Any,
    strides: Any,
    pads: Any,
    _ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    """Each window's share is spread over it by a transposed convolution with ones."""
    rank = _rank_of_pool(out)
    window, strides, pads = (_per_axis(setting, rank) for setting in (window, strides or window, pads))
    taps = op.full((), 1, DType.i64)
    for axis in range(-rank, 0):
        start = op.subtract(op.multiply(op.arange(0, grad.shape()[axis]), strides[axis]), pads[axis])
        margin = pads[axis] if counts_padding else 0
        inside = op.subtract(
            op.minimum(op.add(start, window[axis]), out.shape[axis] + margin), op.maximum(start, -margin)
        )
        taps = op.multiply(taps, along(inside, axis, rank))
    shares = op.divide(out.wide(grad), out.wide(taps if divisor is None else divisor))
    images = op.reshape(shares, [math.prod(out.shape[:-rank]), 1, *grad.shape()[-rank:]])
    ones = op.full([1, 1, *window], 1, out.working)
    spread = op.conv_transpose(images, ones, strides=strides, pad_before=pads, output_padding=strides)
    return op.reshape(cropped(spread, [*images.shape()[:2], *out.shape[-rank:]]), out.shape)


def _adaptive_windows(extent: Expr, results: Expr) -> tuple[Tensor, Tensor]:
    """Whether each result takes in each position of an axis, and how many it takes in."""
    scaled = op.multiply(op.arange(0, results), extent)
    begin, end = op.divide(scaled, results), op.divide(op.add(scaled, extent + results - 1), results)
    at = op.arange(0, extent)
    return op.logical_and(op.less_equal(along(begin, 0, 2), at), op.less(at, along(end, 0, 2))), op.subtract(end, begin)


@lowers(aten._adaptive_avg_pool2d, aten._adaptive_avg_pool3d)
def _adaptive_pool(out: Result, x: Tensor, *_: Any) -> Tensor:
    x = out.wide(x)
    for axis in range(-_rank_of_pool(out), 0):
        is_inside, counts = _adaptive_windows(x.shape()[axis], out.shape[axis])
        terms = op.where(is_inside, op.expand_dims(swapped(x, axis, -1), [-2]), 0)
        x = swapped(op.divide(op.reduce_sum(terms, [-1]), out.wide(counts)), axis, -1)
    return x


@lowers(aten._adaptive_avg_pool2d_backward, aten._adaptive_avg_pool3d_backward)
def _adaptive_pool_backward(out: Result, grad: Tensor, *_: Any) -> Tensor:
    grad = out.wide(grad)
    for axis in range(-_rank_of_pool(out), 0):
        is_inside, counts = _adaptive_windows(out.shape[axis], grad.shape()[axis])
        shares = op.expand_dims(op.divide(swapped(grad, axis, -1), out.wide(counts)), [-1])
        grad = swapped(op.reduce_sum(op.where(is_inside, shares, 0), [-2]), axis, -1)
    return grad
