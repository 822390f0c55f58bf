"""Kernels on PyTorch's tensors."""

import subprocess
import sys

import pytest
import torch

import taut


@pytest.mark.parametrize("dtype", list(taut.DType))
def test_tensors_of_each_type_give_tensors(compiled, dtype):
    values = torch.tensor([0, 1, 5]).to(getattr(torch, dtype.value))
    x = taut.placeholder(values.shape, values.dtype)
    result = compiled([x], taut.op.identity(x))(values)
    assert (x.dtype(), result.dtype, result.tolist()) == (dtype, values.dtype, values.tolist())


def test_strided_tensors_are_read_and_written_where_they_lie(doubling):
    source, whole = torch.arange(12.0).reshape(3, 4), torch.zeros(4, 6)
    doubling(source.T, whole[:, 1::2])
    assert torch.equal(whole[:, 1::2], source.T * 2) and not whole[:, ::2].any()
    assert torch.equal(doubling(source[0].expand(2, 4)), source[0].expand(2, 4) * 2)
    assert doubling(source[:0]).shape == (0, 4)


def test_an_array_is_shared_in_both_directions():
    source = torch.arange(6).reshape(2, 3).T
    back = torch.from_dlpack(taut.Array.from_dlpack(source))
    assert (back.data_ptr(), back.stride()) == (source.data_ptr(), source.stride())


def test_a_gradient_is_not_lost_in_silence(doubling):
    weights = torch.ones(2, 2, requires_grad=True)
    with pytest.raises(taut.Error, match="requires a gradient"):
        doubling(weights)
    with torch.no_grad():
        assert torch.equal(doubling(weights), weights * 2)


@pytest.mark.parametrize("tensor", [torch.ones(2, 2, device="meta"), torch.ones(2, 2).to_sparse()])
def test_a_tensor_without_plain_memory_is_refused(doubling, tensor):
    with pytest.raises(taut.Error, match="CPU's memory"):
        doubling(tensor)


@pytest.mark.parametrize("order", ["taut, torch", "torch, taut"])
def test_either_may_be_imported_first(order):
    code = "x = taut.placeholder(3, torch.half); y = taut.op.exp(x); ones = torch.ones(3).half()"
    check = "torch.testing.assert_close(taut.build(taut.Schedule(y), [x, y])(ones), ones.exp())"
    subprocess.run([sys.executable, "-c", f"import {order}; {code}; {check}"], check=True)
