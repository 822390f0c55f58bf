"""`torch.compile` against eager PyTorch, in inference."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import taut
import taut.torch


def strictly(function, **options):
    return torch.compile(function, backend="taut", fullgraph=True, options={"fallback": False}, **options)


def assert_as_eager(function, *inputs, **options):
    with torch.no_grad():
        assert_close(strictly(function, **options)(*inputs), function(*inputs), equal_nan=True)


def test_the_back_end_is_found_with_no_import():
    program = "import torch; print(torch.compile(lambda x: x.exp() + 1, backend='taut')(torch.zeros(1)).item())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2.0\n"


def test_the_blocks_of_the_manual_run_in_order():
    page = (Path(__file__).parents[3] / "docs/torch.md").read_text()
    with pytest.warns(taut.torch.FallbackWarning, match="Taut lacks aten.lgamma.default, so it runs in PyTorch"):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)), {"__name__": "page"})


def test_a_model_becomes_one_kernel(builds):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.ConvTranspose2d(8, 4, 3, stride=2, groups=2),
        nn.AdaptiveAvgPool2d(3),
        nn.Flatten(),
        nn.Linear(36, 5),
        nn.Softmax(-1),
    )
    assert_as_eager(model.eval(), torch.randn(2, 3, 10, 10))
    assert len(builds) == 1


@pytest.mark.parametrize("need_weights", [False, True])
def test_multi_head_attention_in_evaluation(need_weights):
    layer, mask = nn.MultiheadAttention(16, 2, batch_first=True).eval(), torch.ones(5, 5).triu(1).bool()
    nn.init.normal_(layer.in_proj_bias)
    assert_as_eager(lambda x: layer(x, x, x, attn_mask=mask, need_weights=need_weights), torch.randn(2, 5, 16))


@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
def test_a_transformer_layer_in_evaluation(options):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, **options).eval()
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.3)
    is_padding = torch.arange(5) > torch.tensor([[4], [2]])
    assert_as_eager(lambda x: layer(x * torch.tensor([2.0]), src_key_padding_mask=is_padding), torch.randn(2, 5, 16))


def test_weights_that_change_between_calls_are_seen(builds):
    model, x = nn.Linear(8, 4), torch.randn(3, 8)
    compiled = strictly(model)
    with torch.no_grad():
        compiled(x)
        model.weight.mul_(2)
        model.bias.data = torch.randn(4)
        assert_close(compiled(x), model(x))
    assert len(builds) == 1


def test_changing_the_batch_size_compiles_once_more(builds):
    model = nn.Sequential(nn.Linear(8, 12), nn.GELU(), nn.Flatten(), nn.Linear(24, 3), nn.LayerNorm(3))
    compiled = strictly(model)
    with torch.no_grad():
        for batch in (4, 7, 2, 33, 4):
            x = torch.randn(batch, 2, 8)
            assert_close(compiled(x), model(x))
    assert len(builds) == 2


def test_formulas_of_sizes_are_symbolic(builds):
    def function(x, shift):
        n, m = x.shape
        rows = torch.cat([x[1:], x[: n // 2] / m], 0).reshape(-1) + torch.arange((n - 1 + n // 2) * m)
        return rows + shift, F.interpolate(x[None], scale_factor=1.5) * n**-0.5, n + m

    compiled = strictly(function, dynamic=True)
    for n, m, shift in (6, 5, 3), (9, 4, -2), (20, 17, 8):
        x = torch.randn(n, m)
        assert_close(compiled(x, shift), function(x, shift))
    assert len(builds) == 1


def test_integers_that_change_may_be_negative_or_huge_or_a_convolutions_settings():
    def function(x, crop, seed, groups):
        y = F.conv1d(x, x.new_ones(4, 4 // groups, 3), padding=groups, groups=groups)
        return F.pad(y, (crop, 1)), torch.arange(3) + seed

    compiled, x = strictly(function, dynamic=True), torch.randn(3, 4, 9)
    for numbers in (2, 5, 2), (-3, 2**60, 2), (4, -7, 4):
        assert_close(compiled(x, *numbers), function(x, *numbers))


def test_a_float_that_changes_is_seen():
    compiled, x = strictly(lambda x, scale: x * scale), torch.randn(5)
    for scale in (0.5, 1.5, -3.0):
        assert_close(compiled(x, scale), x * scale)


def test_strides_are_those_of_eager_pytorch():
    def function(image, matrix, row):
        return image.relu(), matrix + row, matrix.t() * 2

    image = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    inputs = image, torch.randn(6, 9)[1:, ::2], torch.randn(5).expand(5, 5)
    assert_close(strictly(function)(*inputs), function(*inputs), check_stride=True)


def test_views_alias_and_copies_do_not():
    def function(x):
        y = x * 2
        return x[1:].t(), y, y[0], x.clone(), y.clone()

    x = torch.ones(3, 2)
    of_x, y, of_y, copy_of_x, copy_of_y = strictly(function)(x)
    x += 1
    y += 3
    assert [t.max().item() for t in (of_x, of_y, copy_of_x, copy_of_y)] == [2, 5, 1, 2]
    assert of_x.shape == (2, 2)


def test_an_input_that_is_updated_in_place_changes():
    def function(cache, row, at):
        cache[at] = row
        cache[:, 1::2] += 1
        return cache.diagonal().sum()

    own, expected = torch.zeros(4, 5), torch.zeros(4, 5)
    inputs = torch.randn(1, 5), torch.tensor([2])
    assert_close(strictly(function)(own, *inputs), function(expected, *inputs))
    assert_close(own, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int32, torch.uint8, torch.bool])
def test_types_mix_as_in_pytorch(dtype):
    def function(x, n):
        return x + x, x * 2.5, x / n, x > 0.5, x == n, x.sum(0), torch.where(n > 1, x, n), x.to(torch.int16).cumsum(1)

    assert_as_eager(function, (torch.rand(4, 3) * 4).floor().to(dtype), torch.tensor([1, 2, 3], dtype=torch.int8))


def test_empty_tensors_and_scalars():
    def function(empty, scalar):
        return empty + 1, empty.sum(0), empty.t() @ empty, scalar.softmax(0), scalar.argmax(0)

    assert_as_eager(function, torch.zeros(0, 3), torch.tensor(2.0))


def test_attention_with_shared_keys_and_a_row_that_is_all_masked():
    mask = torch.rand(5, 7) < 0.6
    mask[2] = False
    inputs = torch.randn(2, 4, 5, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    assert_as_eager(lambda *qkv: F.scaled_dot_product_attention(*qkv, mask, enable_gqa=True), *inputs)


@pytest.mark.parametrize("bad", [-1, 5])
def test_a_bad_index_is_an_error_that_quotes_the_line(bad):
    compiled = strictly(lambda table, at: F.embedding(at, table))
    with pytest.raises(taut.Error, match=rf"test_torch_compile.py:\d+: .* is {bad}, "):
        compiled(torch.randn(5, 2), torch.tensor([1, bad]))


def with_lgamma(x):
    return (x.exp().lgamma() + 1).lgamma() * x


def test_an_operator_that_taut_lacks_runs_in_pytorch_with_one_warning(builds):
    compiled = torch.compile(with_lgamma, backend="taut")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for x in torch.randn(4), torch.randn(4), torch.randn(9):
            assert_close(compiled(x), with_lgamma(x))
    (warning,) = (w for w in caught if w.category is taut.torch.FallbackWarning)
    assert "aten.lgamma" in str(warning.message)
    assert (warning.filename, warning.lineno) == (__file__, with_lgamma.__code__.co_firstlineno + 1)
    assert len(builds) == 6


def test_without_fallback_it_is_an_error():
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=r"Taut lacks aten\.lgamma"):
        strictly(with_lgamma)(torch.randn(4))


def test_a_type_that_taut_lacks_runs_in_pytorch():
    x = torch.randn(3, dtype=torch.complex64)
    with pytest.warns(taut.torch.FallbackWarning, match="aten.abs.default on torch.complex64"):
        assert_close(torch.compile(lambda x: x.abs() + 1, backend="taut")(x), x.abs() + 1)


def test_a_size_that_comes_from_data_reaches_the_next_kernel():
    def function(x):
        return ((x > 0).nonzero() * 2 + 1).t().view(-1)  # The view needs the strides that `nonzero` gives.

    compiled = torch.compile(function, backend="taut", fullgraph=True)
    inputs = torch.randn(3, 3), torch.zeros(3, 3), torch.eye(3)
    with pytest.warns(taut.torch.FallbackWarning, match="aten.nonzero"):
        assert_close([compiled(x) for x in inputs], [function(x) for x in inputs])


@pytest.mark.parametrize("options", [{"options": {"fallbak": 0}}, {"options": {"fallback": "no"}}, {"mode": "fast"}])
def test_a_wrong_option_is_refused(options):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=r'option "(fallbak|fallback|mode)"'):
        torch.compile(torch.exp, backend="taut", **options)(torch.ones(1))


def test_it_tunes_on_the_first_inputs_when_asked(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TAUT_CACHE_DIR", str(tmp_path))
    layer = nn.Linear(24, 40)
    tuned = torch.compile(layer, backend="taut", dynamic=True, options={"tune": 0.5})
    for x in torch.randn(9, 24), torch.randn(5, 24):
        assert_close(tuned(x), layer(x))
    assert capfd.readouterr().err.count("tuned in") == 1
