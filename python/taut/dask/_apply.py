"""A tensor as a Dask array, in the steps that the compiler plans."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, overload

import dask.array as da
import numpy as np
from dask.utils import parse_bytes

import taut
from taut import Tensor
from taut._core import _plan_chunks
from taut.dask._step import Step, numpy_type


def _as_dask(tensor: Tensor, given: Any) -> Any:
    if not isinstance(tensor, Tensor):
        raise taut.Error(f"a key of the inputs is a {type(tensor).__name__}", hint="the keys are placeholders")
    if isinstance(given, int | float):
        given = np.asarray(given).astype(numpy_type(tensor), casting="same_kind")
    array = given if isinstance(given, da.Array) else da.from_array(given)
    if any(map(math.isnan, array.shape)):
        raise taut.Error(f"the chunks of the array for {tensor.name()} are unknown", hint="call compute_chunk_sizes()")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype != numpy_type(tensor):
        cause = f"{tensor.name()} is {numpy_type(tensor)}, but its array is {array.dtype}"
        raise taut.Error(cause, hint="convert it with astype")
    return array


def _chunks_for(output: Tensor, chunks: Any) -> Any:
    shape = tuple(map(int, output.shape()))
    if not shape:
        return ()
    try:
        normal = da.core.normalize_chunks(chunks, shape, dtype=numpy_type(output))
        if min(map(min, normal)) < 0:
            raise ValueError("a chunk has a negative extent")
        return normal
    except (ValueError, TypeError, ZeroDivisionError) as error:
        raise taut.Error(f"chunks={chunks!r} does not fit {output.name()}, of shape {shape}", str(error)) from None


@overload
def apply(outputs: Tensor, inputs: Mapping[Tensor, Any], chunks: Any = ..., *, limit: int | str = ...) -> Any: ...
@overload
def apply(
    outputs: Sequence[Tensor], inputs: Mapping[Tensor, Any], chunks: Any = ..., *, limit: int | str = ...
) -> list[Any]: ...
def apply(outputs: Any, inputs: Mapping[Tensor, Any], chunks: Any = None, *, limit: int | str = "1 GiB") -> Any:
    """A lazy Dask array of a tensor's values, from an array for each placeholder. A list of outputs gives a list.

    `chunks` are those of the result, in any form that Dask takes. By default each reads about one chunk of each input.
    It is an Error if one would need more than `limit` bytes of them.
    """
    wanted = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    given = {tensor: _as_dask(tensor, array) for tensor, array in inputs.items()}
    described = [(tensor, array.shape, [max(n, 1) for n in array.chunksize]) for tensor, array in given.items()]
    placeholders, steps, results = _plan_chunks(wanted, described)
    arrays = dict(zip(placeholders, given.values(), strict=True))
    for sources, computed, stored, suited, obstacle in steps:
        is_asked_for = chunks is not None and any(tensor in results for tensor in stored)
        cut = _chunks_for(computed[0], chunks if is_asked_for else tuple(max(n, 1) for n in suited))
        step = Step(sources, computed, [arrays[source] for source in sources], cut)
        arrays.update(zip(stored, step.arrays(parse_bytes(limit), obstacle), strict=True))
    made = [
        arrays[result].rechunk(_chunks_for(result, chunks)) if chunks and result in placeholders else arrays[result]
        for result in results
    ]
    return made[0] if isinstance(outputs, Tensor) else made
