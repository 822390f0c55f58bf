"""The entries for matrix products, softmax, normalization and attention."""

import math
from collections.abc import Sequence
from typing import Any

from taut import DType, Tensor, op
from taut.torch._elementwise import scaled
from taut.torch._reductions import variance_and_mean
from taut.torch._table import (
    Operand,
    Result,
    Size,
    Unsupported,
    along,
    aten,
    equals,
    lowers,
    swapped,
    with_an_axis,
)


@lowers(aten.mm, aten.bmm, aten.mv, aten.dot)
def _matmul(out: Result, a: Tensor, b: Tensor) -> Tensor:
    return op.matmul(a, b)


@lowers(aten.addmm, aten.baddbmm, aten.addmv)
def _add_matmul(out: Result, bias: Tensor, a: Tensor, b: Tensor, beta: Operand, alpha: Operand) -> Tensor:
    product = scaled(out, op.matmul(out.wide(a), out.wide(b)), alpha)
    return product if equals(beta, 0) else op.add(product, scaled(out, bias, beta))


@lowers(aten._softmax)
def _softmax(out: Result, x: Tensor, axis: int, *_: Any) -> Tensor:
    return op.softmax(out.wide(with_an_axis(x)), axis)


@lowers(aten._log_softmax)
def _log_softmax(out: Result, x: Tensor, axis: int, *_: Any) -> Tensor:
    return op.log_softmax(out.wide(with_an_axis(x)), axis)


@lowers(aten.native_layer_norm)
def _layer_norm(
    out: Result, x: Tensor, shape: Sequence[Size], scale: Tensor | None, bias: Tensor | None, epsilon: float
) -> list[Tensor]:
    first = x.rank() - len(shape)
    normalized = op.layer_norm(x, scale or 1, bias or 0, axis=first, epsilon=epsilon)
    variance, mean = variance_and_mean(out, x, range(first, x.rank()), 0, True)  # Only a gradient needs these.
    return [normalized, mean, op.divide(1, op.sqrt(op.add(variance, epsilon)))]


@lowers(aten._native_batch_norm_legit_no_training)
def _batch_norm(
    out: Result,
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _momentum: float,
    epsilon: float,
) -> list[Tensor | None]:
    ones, zeros = (op.full(mean.shape(), value, out.dtype) for value in (1, 0))
    return [op.batch_norm(x, scale or ones, bias or zeros, mean, variance, epsilon=epsilon), None, None]


class _Attention:
    """The scores of attention on (batch, heads, length, width). Several heads of queries may share one of keys, so
    every tensor here is (batch, heads of keys, heads that share one, length, width)."""

    def __init__(
        self, out: Result, q: Tensor, k: Tensor, dropout: float, is_causal: bool, mask: Tensor | None, scale: Any
    ) -> None:
        if dropout != 0:
            raise Unsupported("with dropout")
        self.out = out
        self.key_heads = k.shape()[1]
        self.scale = op.divide(1, op.sqrt(out.wide(q.shape()[-1]))) if scale is None else out.wide(scale)
        self.q, self.k = self.grouped(q), self.grouped(k)
        self.scores = op.multiply(op.matmul(self.q, swapped(self.k, -1, -2)), self.scale)
        if mask is not None:
            self.scores = op.add(self.scores, self.grouped(op.broadcast_to(mask, [*q.shape()[:3], k.shape()[2]])))
        if is_causal:
            query, key = (op.arange(0, x.shape()[2], dtype=DType.i64) for x in (q, k))
            self.scores = op.where(op.less_equal(key, along(query, 0, 2)), self.scores, -math.inf)

    def grouped(self, x: Tensor) -> Tensor:
        batch, heads, *rest = x.shape()
        if heads.same_as(self.key_heads):
            return op.expand_dims(self.out.wide(x), [2])
        return op.reshape(self.out.wide(x), [batch, self.key_heads, heads // self.key_heads, *rest])


@lowers(aten._scaled_dot_product_flash_attention_for_cpu)
def _attention(out: Result, q: Tensor, k: Tensor, v: Tensor, *settings: Any) -> list[Tensor]:
    attention = _Attention(out, q, k, *settings)
    # A row whose keys are all masked gives zeros.
    peak = op.reduce_max(attention.scores, [-1], keep_dims=True)
    is_masked = op.equal(peak, -math.inf)
    peak = op.where(is_masked, 0, peak)
    powers = op.exp(op.subtract(attention.scores, peak))
    total = op.where(is_masked, 1, op.reduce_sum(powers, [-1], keep_dims=True))
    return [op.matmul(op.divide(powers, total), attention.grouped(v)), op.add(peak, op.log(total))]


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward)
def _attention_backward(
    out: Result, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, result: Tensor, log_total: Tensor, *settings: Any
) -> list[Tensor]:
    attention = _Attention(out, q, k, *settings)
    grad, v, result, log_total = map(attention.grouped, (grad, v, result, op.expand_dims(log_total, [-1])))
    weights = op.exp(op.subtract(attention.scores, log_total))
    mean = op.reduce_sum(op.multiply(grad, result), [-1], keep_dims=True)
    of_weights = op.matmul(grad, swapped(v, -1, -2))
    of_scores = op.multiply(op.multiply(weights, op.subtract(of_weights, mean)), attention.scale)
    return [
        op.matmul(of_scores, attention.k),
        op.reduce_sum(op.matmul(swapped(of_scores, -1, -2), attention.q), [2]),
        op.reduce_sum(op.matmul(swapped(weights, -1, -2), grad), [2]),
    ]
