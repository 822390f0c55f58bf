"""Kernels as operators of PyTorch."""

import pytest
import torch
from torch.testing import assert_close

import taut
import taut.torch


def built(inputs, outputs, **options):
    return taut.build(taut.Schedule(outputs), [*inputs, *outputs], **options)


def vectors(count, dtype="float32"):
    n = taut.size_var("n")
    return [taut.placeholder((n,), dtype) for _ in range(count)]


@pytest.fixture(scope="module")
def times_exp():
    a, b, grad = vectors(3)
    product = taut.compute(a.shape(), lambda i: a[i] * taut.exp(b[i]))
    s = taut.Schedule([product])
    s[product].vectorize(s[product].split(product.axis(0), 8)[1])
    backward = built([a, b, grad], [taut.op.multiply(grad, taut.op.exp(b)), taut.op.multiply(grad, product)])
    return taut.torch.custom_op("tests::times_exp", taut.build(s, [a, b, product]), backward=backward)


def test_it_passes_pytorchs_checks_of_an_operator(times_exp):
    torch.library.opcheck(times_exp, tuple(torch.randn(11, requires_grad=True) for _ in range(2)))


@pytest.mark.parametrize("compiles", [False, True])
def test_values_and_gradients_at_any_size(times_exp, compiles, builds):
    def function(a, b):
        return torch.ops.tests.times_exp(a.sin(), b).sum()

    run = torch.compile(function, backend="taut", dynamic=True, options={"fallback": False}) if compiles else function
    counts = set()
    for n in 5, 19:
        a, b = torch.randn(n, requires_grad=True), torch.randn(n, requires_grad=True)
        got, expected = run(a, b), (a.sin() * b.exp()).sum()
        assert_close([got, *torch.autograd.grad(got, [a, b])], [expected, *torch.autograd.grad(expected, [a, b])])
        counts.add(len(builds))
    assert len(counts) == 1


def test_a_backward_kernel_may_read_the_outputs_and_integers_have_no_gradient():
    x, y, grad = vectors(3)
    power, sign = taut.placeholder((), "int64"), taut.placeholder(x.shape(), "bool")
    rate = taut.op.cast(power, "float32")
    forward = built([x, power], [taut.op.exp(taut.op.multiply(x, rate)), taut.op.less(x, 0)])
    backward = built([x, power, y, sign, grad], [taut.op.multiply(taut.op.multiply(y, rate), grad)])
    operator = taut.torch.custom_op("tests::exp_at_rate", forward, backward=backward)
    values = torch.randn(6, requires_grad=True)
    grown, is_negative = operator(values, torch.tensor(2))
    grown.sum().backward()
    assert_close([values.grad, is_negative], [2 * (2 * values).exp(), values < 0])


def test_an_extent_that_is_a_formula_is_traced():
    (x,) = vectors(1)
    twice = taut.torch.custom_op("tests::twice", built([x], [taut.op.concat([x, x])]))
    compiled = torch.compile(lambda x: twice(x) + 1, backend="taut", fullgraph=True, options={"fallback": False})
    for values in torch.randn(3), torch.randn(4):
        assert_close(compiled(values), values.repeat(2) + 1)


def test_registering_a_name_again_replaces_the_operator():
    (x,), values = vectors(1), torch.randn(4)
    taut.torch.custom_op("tests::wave", built([x], [taut.op.sin(x)]))(values)
    wave = taut.torch.custom_op("tests::wave", built([x], [taut.op.cos(x)]))
    assert_close(torch.compile(lambda x: -wave(x), backend="taut", options={"fallback": False})(values), -values.cos())


def test_a_wrong_argument_is_an_error_that_names_the_operator(times_exp):
    with pytest.raises(taut.Error, match="the operator tests::times_exp: .* must be f32"):
        times_exp(torch.ones(2).double(), torch.ones(2))


def test_what_does_not_fit_is_refused():
    x, grad = vectors(2)
    kernel = built([x], [taut.op.exp(x)])
    with pytest.raises(taut.Error, match="no name for an operator"):
        taut.torch.custom_op("exp", kernel)
    with pytest.raises(taut.Error, match="a kernel is needed"):
        taut.torch.custom_op("tests::refused", x)
    with pytest.raises(taut.Error, match=r"the backward kernel takes \(f32 of rank 1\)"):
        taut.torch.custom_op("tests::refused", kernel, backward=kernel)
    with pytest.raises(taut.Error, match=r"the backward kernel gives \(f32 of rank 0\)"):
        taut.torch.custom_op("tests::refused", kernel, backward=built([x, grad], [taut.op.reduce_sum(grad)]))
    assert not hasattr(torch.ops.tests, "refused")
