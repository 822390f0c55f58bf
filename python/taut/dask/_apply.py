"""A tensor as a Dask array. The compiler says which boxes a chunk needs, and this file turns those into tasks:

    y[0:4] needs x[0:5]    becomes    ("y", 0) = run(program, y[0:4], ("x", 0), ("x-part", 1, 0:1))

A part is cut out where its chunk lies, so only that travels.
"""

import bisect
import functools
import hashlib
import itertools
import math
import operator
import pickle
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import cloudpickle
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import format_bytes, parse_bytes

import taut
from taut import Box, Tensor
from taut._core import _plan_chunks

_Index = tuple[int, ...]
_compiling = threading.Lock()


@functools.lru_cache(maxsize=64)
def _kernel_of(program: bytes) -> taut.BoxKernel:
    outputs, inputs, tile = pickle.loads(program)
    schedule = taut.Schedule(outputs)
    taut.auto_schedule(schedule, cached=True)
    return taut.build_for_boxes(schedule, inputs, tile, threads=1, cached=True)  # Dask has the threads.


def _run(program: bytes, box: Any, places: Sequence[tuple[int, _Index]], input_count: int, parts: Sequence[Any]) -> Any:
    """`places` has the number of the input, and the origin, of each part."""
    with _compiling:
        kernel = _kernel_of(program)
    windows: list[list[Any]] = [[] for _ in range(input_count)]
    for (number, origin), part in zip(places, parts, strict=True):
        if np.ma.isMaskedArray(part):
            raise taut.Error("a chunk is a masked array", hint="fill it first, with dask.array.ma.filled")
        windows[number].append((np.require(part, requirements=["ALIGNED", "ENSUREARRAY"]), origin))
    results = kernel.run(box, windows)
    return results[0] if len(results) == 1 else results


def _cut(chunk: Any, begin: _Index, end: _Index) -> Any:
    """A copy, which lets the chunk go."""
    return np.array(chunk[tuple(map(slice, begin, end))], order="C", subok=True)


def _edges(chunks: Sequence[Sequence[int]]) -> list[list[int]]:
    return [[0, *itertools.accumulate(along)] for along in chunks]


def _pieces(edges: Sequence[Sequence[int]], box: Box) -> Iterator[tuple[_Index, _Index, _Index]]:
    """The index of each chunk that a box meets, and the begin and the end of what lies in that chunk."""
    along_axes = [
        [
            (k, max(begin, along[k]), min(end, along[k + 1]))
            for k in range(bisect.bisect_right(along, begin) - 1, bisect.bisect_left(along, end))
            if along[k] < along[k + 1]
        ]
        for along, begin, end in zip(edges, box.begin, box.end, strict=True)
    ]
    for piece in itertools.product(*along_axes):
        yield tuple(zip(*piece, strict=True)) or ((), (), ())  # type: ignore[misc]


class _Step:
    """The tasks that compute some tensors of one shape."""

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor], arrays: list[Any], chunks: Any) -> None:
        self._arrays, self._outputs, self._chunks = arrays, outputs, chunks
        self._edges = [_edges(array.chunks) for array in arrays]
        self._bounds = taut.InputBounds(outputs, inputs)
        program = cloudpickle.dumps((outputs, inputs, [max(1, *along) for along in chunks]))
        token = tokenize(hashlib.sha256(program).digest(), [array.name for array in arrays], chunks)
        self._name, self._part_name, self._program = (f"taut{role}-{token}" for role in ("", "-part", "-program"))
        self._tasks: dict[Any, Any] = {self._program: DataNode(self._program, program)}

    def arrays(self, limit: int, obstacle: str) -> list[Any]:
        edges = _edges(self._chunks)
        indices = list(itertools.product(*(range(len(along)) for along in self._chunks)))
        for index in reversed(indices):  # The last chunk of a scan is the first to be refused.
            box = tuple(tuple(along[k + end] for along, k in zip(edges, index, strict=True)) for end in (0, 1))
            needs = self._bounds.needs((box[0], box[1]))
            self._check_size(needs, limit, obstacle)
            self._add_chunk(index, box, needs)
        graph = HighLevelGraph.from_collections(self._name, self._tasks, dependencies=self._arrays)
        if len(self._outputs) == 1:
            return [self._array(graph, self._name, self._outputs[0])]
        arrays = []
        for number, output in enumerate(self._outputs):
            name = self._name.replace("-", f"-output{number}-")
            picks = [Task((name, *k), operator.getitem, TaskRef((self._name, *k)), number) for k in indices]
            layers = {**graph.layers, name: {pick.key: pick for pick in picks}}
            arrays.append(self._array(HighLevelGraph(layers, {**graph.dependencies, name: {self._name}}), name, output))
        return arrays

    def _array(self, graph: HighLevelGraph, name: str, output: Tensor) -> Any:
        return da.Array(graph, name, self._chunks, meta=np.empty((0,) * output.rank(), _numpy_type(output)))

    def _check_size(self, needs: list[list[Box]], limit: int, obstacle: str) -> None:
        size = sum(
            math.prod(map(operator.sub, box.end, box.begin)) * array.itemsize
            for array, boxes in zip(self._arrays, needs, strict=True)
            for box in boxes
        )
        if size > limit:
            cause = f"one chunk of {self._outputs[0].name()} needs {format_bytes(size)} of its inputs"
            raise taut.Error(
                f"{cause}, because {obstacle}" if obstacle else cause,
                hint=f"ask for other chunks, or raise the `limit` of {format_bytes(limit)} if a worker can hold that",
            )

    def _add_chunk(self, index: _Index, box: Any, needs: list[list[Box]]) -> None:
        places = {
            self._part(number, *piece): (number, piece[1])
            for number, boxes in enumerate(needs)
            for needed in boxes
            for piece in _pieces(self._edges[number], needed)
        }
        key, parts = (self._name, *index), List(*map(TaskRef, places))
        self._tasks[key] = Task(key, _run, TaskRef(self._program), box, list(places.values()), len(needs), parts)

    def _part(self, number: int, index: _Index, begin: _Index, end: _Index) -> Any:
        """The key of a part of one chunk of an input."""
        array, edges = self._arrays[number], self._edges[number]
        first, last = (tuple(along[k + side] for along, k in zip(edges, index, strict=True)) for side in (0, 1))
        inside = [tuple(map(operator.sub, corner, first)) for corner in (begin, end)]
        chunk = (array.name, *index)
        is_shared = sum(other.name == array.name for other in self._arrays) > 1  # Each input needs a key of its own.
        if (begin, end) == (first, last) and not is_shared:
            return chunk
        key = (self._part_name, number, *begin, *end)
        self._tasks[key] = Task(key, _cut, TaskRef(chunk), *inside)
        return key


def _numpy_type(tensor: Tensor) -> Any:
    return taut.Array((0,), tensor.dtype()).values().dtype


def _as_dask(tensor: Tensor, given: Any) -> Any:
    if not isinstance(tensor, Tensor):
        raise taut.Error(f"a key of the inputs is a {type(tensor).__name__}", hint="the keys are placeholders")
    if isinstance(given, int | float):
        given = np.asarray(given).astype(_numpy_type(tensor), casting="same_kind")
    array = given if isinstance(given, da.Array) else da.from_array(given)
    if any(map(math.isnan, array.shape)):
        raise taut.Error(f"the chunks of the array for {tensor.name()} are unknown", hint="call compute_chunk_sizes()")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype != _numpy_type(tensor):
        cause = f"{tensor.name()} is {_numpy_type(tensor)}, but its array is {array.dtype}"
        raise taut.Error(cause, hint="convert it with astype")
    return array


def _chunks_for(output: Tensor, chunks: Any) -> Any:
    shape = tuple(map(int, output.shape()))
    if not shape:
        return ()
    try:
        normal = da.core.normalize_chunks(chunks, shape, dtype=_numpy_type(output))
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
        step = _Step(sources, computed, [arrays[source] for source in sources], cut)
        arrays.update(zip(stored, step.arrays(parse_bytes(limit), obstacle), strict=True))
    made = [
        arrays[result].rechunk(_chunks_for(result, chunks)) if chunks and result in placeholders else arrays[result]
        for result in results
    ]
    return made[0] if isinstance(outputs, Tensor) else made
