"""The entries that work element by element. PyTorch has chosen the result's type, and the operands are cast to that."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.inductor_prims  # It defines prims.fma, which Dynamo makes of an optimizer's updates.

from taut import DType, Tensor, is_float, op
from taut.torch._table import Operand, Result, aten, equals, lowers, prims, typed


def _plain(function: Callable[..., Tensor], *operators: Any) -> None:
    lowers(*operators)(lambda out, *operands: function(*map(out.wide, operands)))


def _in_own_type(function: Callable[..., Tensor], *operators: Any) -> None:
    lowers(*operators)(lambda out, *operands: function(*(typed(x, out.dtype) for x in operands)))


def _logical(function: Callable[..., Tensor], *operators: Any) -> None:
    lowers(*operators)(lambda out, *operands: function(*(typed(x, DType.boolean) for x in operands)))


def _rounding(function: Callable[[Tensor], Tensor], operator: Any) -> None:
    lowers(operator)(lambda out, x: function(x) if is_float(x.dtype()) else x)


def _comparison(function: Callable[[Tensor, Tensor], Tensor], operator: Any) -> None:
    @lowers(operator.Tensor, operator.Scalar)
    def compare(out: Result, a: Operand, b: Operand) -> Tensor:
        examples: list[Any] = [x.meta["val"] if isinstance(x, torch.fx.Node) else x for x in out.node.args]
        stand_ins: dict[type, Any] = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}
        common = DType(torch.result_type(*(stand_ins.get(type(x), x) for x in examples)))
        return function(typed(a, common), typed(b, common))


# These have the same names in both.
for _name in (
    *("abs", "erf", "exp", "expm1", "log", "log1p", "maximum", "minimum", "relu", "sigmoid", "sqrt"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
):
    _plain(getattr(op, _name), getattr(aten, _name))
_plain(op.negative, aten.neg)
_plain(op.multiply, aten.mul.Tensor, aten.mul.Scalar)
_plain(op.divide, aten.div.Tensor, aten.div.Scalar, aten.true_divide.Tensor)
_plain(op.mod, aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor)
_plain(op.truncated_mod, aten.fmod.Tensor, aten.fmod.Scalar)
_plain(op.pow, aten.pow.Tensor_Tensor, aten.pow.Scalar)
_plain(op.leaky_relu, aten.leaky_relu)
_plain(lambda a, b: op.where(op.logical_or(op.less(a, b), op.not_equal(a, a)), b, a), aten.fmax)
_plain(lambda a, b: op.where(op.logical_or(op.less(b, a), op.not_equal(a, a)), b, a), aten.fmin)
_plain(lambda a, b, c: op.add(op.multiply(a, b), c), prims.fma)
_plain(op.clip, aten.hardtanh)
_plain(lambda x: op.divide(1, x), aten.reciprocal)
_plain(lambda x: op.divide(1, op.sqrt(x)), aten.rsqrt)
_plain(lambda x: op.multiply(x, op.sigmoid(x)), aten.silu)
_plain(lambda x: op.pow(2, x), aten.exp2)
_plain(lambda x: op.divide(op.log(x), math.log(2)), aten.log2)
_plain(lambda x: op.divide(op.log(x), math.log(10)), aten.log10)

_in_own_type(op.bitwise_and, aten.bitwise_and.Tensor, aten.bitwise_and.Scalar)
_in_own_type(op.bitwise_or, aten.bitwise_or.Tensor, aten.bitwise_or.Scalar)
_in_own_type(op.bitwise_xor, aten.bitwise_xor.Tensor, aten.bitwise_xor.Scalar)
_in_own_type(op.bitwise_not, aten.bitwise_not)
_in_own_type(op.shift_left, aten.bitwise_left_shift.Tensor, aten.bitwise_left_shift.Tensor_Scalar)
_in_own_type(op.shift_left, aten.__lshift__.Tensor, aten.__lshift__.Scalar)
_in_own_type(op.shift_right, aten.bitwise_right_shift.Tensor, aten.bitwise_right_shift.Tensor_Scalar)
_in_own_type(op.shift_right, aten.__rshift__.Tensor, aten.__rshift__.Scalar)

_logical(op.logical_and, aten.logical_and)
_logical(op.logical_or, aten.logical_or)
_logical(op.not_equal, aten.logical_xor)
_logical(op.logical_not, aten.logical_not)

_rounding(op.floor, aten.floor)
_rounding(op.ceil, aten.ceil)
_rounding(op.round, aten.round)
_rounding(lambda x: op.truncated_divide(x, 1), aten.trunc)

_comparison(op.equal, aten.eq)
_comparison(op.not_equal, aten.ne)
_comparison(op.less, aten.lt)
_comparison(op.less_equal, aten.le)
_comparison(op.greater, aten.gt)
_comparison(op.greater_equal, aten.ge)


def scaled(out: Result, x: Operand, factor: Operand) -> Tensor:
    return out.wide(x) if equals(factor, 1) else op.multiply(out.wide(x), out.wide(factor))


@lowers(aten.add.Tensor, aten.add.Scalar)
def _add(out: Result, a: Operand, b: Operand, alpha: Operand) -> Tensor:
    return op.add(out.wide(a), scaled(out, b, alpha))


@lowers(aten.sub.Tensor, aten.sub.Scalar)
def _subtract(out: Result, a: Operand, b: Operand, alpha: Operand) -> Tensor:
    return op.subtract(out.wide(a), scaled(out, b, alpha))


@lowers(aten.div.Tensor_mode, aten.div.Scalar_mode)
def _divide(out: Result, dividend: Operand, divisor: Operand, rounding: str | None) -> Tensor:
    a, b = out.wide(dividend), out.wide(divisor)
    if rounding == "trunc":
        return op.truncated_divide(a, b)
    if rounding is None or not is_float(out.dtype):
        return op.divide(a, b)
    # As in Python, 1 // 0.1 is 9, although the rounded quotient is 10.
    rest = op.truncated_mod(a, b)
    toward_zero = op.round(op.divide(op.subtract(a, rest), b))
    went_up = op.logical_and(op.not_equal(rest, 0), op.not_equal(op.less(rest, 0), op.less(b, 0)))
    return op.where(op.equal(b, 0), op.divide(a, b), op.subtract(toward_zero, out.wide(went_up)))


@lowers(aten.pow.Tensor_Scalar)
def _power(out: Result, x: Tensor, exponent: Operand) -> Tensor:
    if equals(exponent, 0.5):
        return op.sqrt(out.wide(x))
    if equals(exponent, -0.5):
        return op.divide(1, op.sqrt(out.wide(x)))
    return op.pow(out.wide(x), out.wide(exponent))


@lowers(aten.clamp, aten.clamp.Tensor)
def _clamp(out: Result, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    raised = out.wide(x) if low is None else op.maximum(out.wide(x), out.wide(low))
    return raised if high is None else op.minimum(raised, out.wide(high))


@lowers(aten.where.self)
def _where(out: Result, condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return op.where(typed(condition, DType.boolean), typed(a, out.dtype), typed(b, out.dtype))


@lowers(aten.sign)
def _sign(out: Result, x: Tensor) -> Tensor:
    x = out.wide(x)
    return op.subtract(out.wide(op.greater(x, 0)), out.wide(op.less(x, 0)))


@lowers(aten.isnan)
def _is_nan(out: Result, x: Tensor) -> Tensor:
    return op.not_equal(x, x)


@lowers(aten.isinf)
def _is_infinite(out: Result, x: Tensor) -> Tensor:
    return op.equal(op.abs(x), math.inf) if is_float(x.dtype()) else op.full(out.shape, False, out.dtype)


@lowers(aten.gelu)
def _gelu(out: Result, x: Tensor, approximate: str) -> Tensor:
    if approximate == "none":
        return op.gelu(x)
    x = out.wide(x)
    inner = op.multiply(op.add(x, op.multiply(op.pow(x, 3), 0.044715)), math.sqrt(2 / math.pi))
    return op.multiply(op.multiply(x, 0.5), op.add(op.tanh(inner), 1))


@lowers(aten.elu)
def _elu(out: Result, x: Tensor, alpha: Operand, scale: Operand, input_scale: Operand) -> Tensor:
    below = scaled(out, op.expm1(scaled(out, x, input_scale)), alpha)
    return scaled(out, op.where(op.greater(x, 0), out.wide(x), below), scale)
