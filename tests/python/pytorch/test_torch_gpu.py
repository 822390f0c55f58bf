"""The back end on CUDA tensors, which are fake here. The simulated device runs what it compiles for them."""

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import taut
from taut.torch import _segment
from taut.torch._decompositions import decompositions
from taut.torch._partition import compile_graph


def refuse_fallback(node, detail):
    raise AssertionError(f"{node} {detail}")


def test_each_device_gets_kernels_of_its_own(monkeypatch):
    def function(x, w, on_cpu):
        return torch.softmax(x @ w, -1), on_cpu.sin()

    with FakeTensorMode():
        fakes = torch.empty(20, 40, device="cuda"), torch.empty(40, 64, device="cuda"), torch.empty(5)
        graph = make_fx(function, decompositions())(*fakes)

    devices, build, caller = [], taut.build, _segment._caller

    def build_simulated(*arguments, device, **options):
        devices.append(device)
        return build(*arguments, device="simulated" if device == "cuda" else device, **options)

    monkeypatch.setattr(taut, "build", build_simulated)
    monkeypatch.setattr(_segment, "_caller", lambda kernel, _, *rest: caller(kernel, torch.device("cpu"), *rest))
    compiled = compile_graph(graph, refuse_fallback)
    values = torch.randn(20, 40), torch.randn(40, 64), torch.randn(5)
    torch.testing.assert_close(compiled(*values), function(*values))
    assert sorted(devices) == ["cpu", "cuda"]
