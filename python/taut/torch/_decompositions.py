"""Operators in terms of other operators of PyTorch, which AOTAutograd applies before Taut sees a graph."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch._decomp import core_aten_decompositions, get_decompositions

from taut.torch._segment import memory_order
from taut.torch._table import TABLE, aten, inverse

# What PyTorch can put in terms of the table, beyond the decompositions that leave core ATen.
_ALSO_DECOMPOSED = [
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten.batch_norm_backward,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.native_group_norm_backward,
    aten.native_layer_norm_backward,
    aten.embedding_dense_backward,
    aten.col2im,
    aten.select_scatter,
    aten.narrow_copy,
    aten.permute_copy,
    aten.view_copy,
    aten.dist,
    aten.tril_indices,
    aten.triu_indices,
    aten.grid_sampler_2d,
    aten.upsample_bicubic2d,
    aten.upsample_bilinear2d,
    aten.upsample_trilinear3d,
    aten.upsample_nearest1d,
    aten.upsample_nearest2d,
    aten.upsample_nearest3d,
]


def _dropout(x: torch.Tensor, p: float, is_training: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """Draws the mask as eager PyTorch does, in the order of memory. It reads nothing of x, so no kernel stops for it."""
    if is_training is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return x * 0, torch.zeros_like(x, dtype=torch.bool)
    order = memory_order(x)
    like = torch.empty([x.shape[axis] for axis in order], dtype=torch.bool, device=x.device)
    mask = aten.bernoulli.p(like, 1 - p).permute(inverse(order))
    return x * mask * (1 / (1 - p)), mask


def _multi_head_attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    _width: int,
    heads: int,
    in_weights: torch.Tensor,
    in_biases: torch.Tensor,
    out_weight: torch.Tensor,
    out_bias: torch.Tensor,
    mask: torch.Tensor | None = None,
    gives_weights: bool = True,
    averages_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """What `nn.MultiheadAttention` calls in evaluation. A mask of type 1 is (batch, keys)."""
    projections = zip((q, k, v), in_weights.chunk(3), in_biases.chunk(3), strict=True)
    q, k, v = (torch.unflatten(F.linear(*projection), -1, (heads, -1)).transpose(1, 2) for projection in projections)
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores.masked_fill((mask[:, None, None] if mask_type == 1 else mask).bool(), -math.inf)
    weights = scores.softmax(-1)
    attended = F.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not gives_weights:
        return attended, attended.new_empty(0)
    return attended, weights.mean(1) if averages_weights else weights


def _encoder_layer(x: torch.Tensor, width: int, heads: int, *others: Any) -> torch.Tensor:
    """What `nn.TransformerEncoderLayer` calls in evaluation."""
    projections, (uses_gelu, normalizes_first, epsilon) = others[:4], others[4:7]
    first_norm, second_norm, up, down = (others[k : k + 2] for k in (7, 9, 11, 13))
    mask, mask_type = (*others[15:], None, None)[:2]
    settings: list[Any] = [*projections, mask, False, False, mask_type]

    def attend(y: torch.Tensor) -> torch.Tensor:
        return _multi_head_attention(y, y, y, width, heads, *settings)[0]

    def feed_forward(y: torch.Tensor) -> torch.Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(y, *up)), *down)

    for block, (scale, bias) in (attend, first_norm), (feed_forward, second_norm):
        if normalizes_first:
            x = x + block(F.layer_norm(x, [width], scale, bias, epsilon))
        else:
            x = F.layer_norm(x + block(x), [width], scale, bias, epsilon)
    return x


def _for_floats_only(rule: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's rules for evenly spaced numbers round to other integers than its kernels do."""

    def decompose(*arguments: Any, **keywords: Any) -> Any:
        dtype = keywords.get("dtype")
        return rule(*arguments, **keywords) if dtype is None or dtype.is_floating_point else NotImplemented

    return decompose


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    known = {**core_aten_decompositions(), **get_decompositions(_ALSO_DECOMPOSED)}
    # A random operator in terms of others would draw other numbers.
    kept = {f: rule for f, rule in known.items() if f not in TABLE and torch.Tag.nondeterministic_seeded not in f.tags}
    kept |= {f: _for_floats_only(kept[f]) for f in kept if f.overloadpacket in (aten.linspace, aten.logspace)}
    return kept | {
        aten.native_dropout.default: _dropout,
        aten._native_multi_head_attention.default: _multi_head_attention,
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    }
