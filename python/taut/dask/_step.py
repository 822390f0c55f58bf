"""The compiler says which boxes a chunk needs, and this file turns those into tasks:

    y[0:4] needs x[0:5]    becomes    ("y", 0) = run(program, y[0:4], ("x", 0), ("x-parts", 1, 0:1))

Parts are cut out where their chunk lies, so only they travel.
"""

import bisect
import collections
import functools
import hashlib
import itertools
import math
import operator
import pickle
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cloudpickle
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import format_bytes

import taut
from taut import Box, Tensor

_Index = tuple[int, ...]
_compiling = threading.Lock()
# A task costs as much as moving this many bytes, so a chunk's thin edges are cut and sent together.
_BUNDLE_BYTES, _BUNDLE_SHARE = 1 << 20, 1 / 16
# A chunk is computed in bands of this many elements, which stay in the cache, if their halos add little to what it reads.
_BAND_ELEMENTS, _BAND_OVERLAP = 1 << 18, 1.1
_MOST_BANDS = 4096  # Each is asked what it needs, which must not hold up the refusal of a vast chunk.


class _Part(NamedTuple):
    """A box that lies in one chunk of an input."""

    input: int
    chunk: _Index
    begin: _Index
    end: _Index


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


def _cut(chunk: Any, boxes: Sequence[tuple[_Index, _Index]]) -> list[Any]:
    """Copies, which let the chunk go."""
    return [np.array(chunk[tuple(map(slice, *box))], order="C", subok=True) for box in boxes]


def _elements(box: Box | _Part) -> int:
    return math.prod(map(operator.sub, box.end, box.begin))


def _edges(chunks: Sequence[Sequence[int]]) -> list[list[int]]:
    return [[0, *itertools.accumulate(along)] for along in chunks]


def _box_of_chunk(edges: Sequence[Sequence[int]], index: _Index) -> Box:
    return Box(*(tuple(along[k + side] for along, k in zip(edges, index, strict=True)) for side in (0, 1)))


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


class Step:
    """The tasks that compute some tensors of one shape."""

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor], arrays: list[Any], chunks: Any) -> None:
        self._arrays, self._outputs, self._chunks = arrays, outputs, chunks
        self._edges = [_edges(array.chunks) for array in arrays]
        self._bounds = taut.InputBounds(outputs, inputs)
        program = cloudpickle.dumps((outputs, inputs, self._tile()))
        token = tokenize(hashlib.sha256(program).digest(), [array.name for array in arrays], chunks)
        self._name, self._parts_name, self._program = (f"taut{role}-{token}" for role in ("", "-parts", "-program"))
        self._tasks: dict[Any, Any] = {self._program: DataNode(self._program, program)}

    def arrays(self, limit: int, obstacle: str) -> list[Any]:
        edges = _edges(self._chunks)
        indices = list(itertools.product(*(range(len(along)) for along in self._chunks)))
        # The last chunk of a scan is the first to be refused.
        boxes = {index: _box_of_chunk(edges, index) for index in reversed(indices)}
        parts = {index: self._parts_for(box, limit, obstacle) for index, box in boxes.items()}
        values = self._add_cuts(itertools.chain(*parts.values()))
        for index, box in boxes.items():
            key, places = (self._name, *index), [(part.input, part.begin) for part in parts[index]]
            given = List(*(values[part] for part in parts[index]))
            self._tasks[key] = Task(key, _run, TaskRef(self._program), tuple(box), places, len(self._arrays), given)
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
        return da.Array(graph, name, self._chunks, meta=np.empty((0,) * output.rank(), numpy_type(output)))

    def _bytes_in(self, needs: list[list[Box]]) -> int:
        sizes = (array.itemsize * sum(map(_elements, boxes)) for array, boxes in zip(self._arrays, needs, strict=True))
        return int(sum(sizes))

    def _tile(self) -> list[int]:
        """The largest chunk, or a band of it."""
        tile = [max(1, *along) for along in self._chunks]
        if math.prod(tile) <= _BAND_ELEMENTS or 0 in map(sum, self._chunks):
            return tile

        def bytes_for(first: int, rows: int) -> int:
            band = Box((first,) + (0,) * len(tile[1:]), (min(first + rows, tile[0]), *tile[1:]))
            return self._bytes_in(self._bounds.needs(band))

        most = _BAND_OVERLAP * bytes_for(0, tile[0])
        rows = max(_BAND_ELEMENTS // math.prod(tile[1:]), math.ceil(tile[0] / _MOST_BANDS))
        while rows < tile[0] and sum(bytes_for(first, rows) for first in range(0, tile[0], rows)) > most:
            rows *= 2
        return [min(rows, tile[0]), *tile[1:]]

    def _parts_for(self, box: Box, limit: int, obstacle: str) -> list[_Part]:
        needs = self._bounds.needs(box)
        if (size := self._bytes_in(needs)) > limit:
            cause = f"one chunk of {self._outputs[0].name()} needs {format_bytes(size)} of its inputs"
            raise taut.Error(
                f"{cause}, because {obstacle}" if obstacle else cause,
                hint=f"ask for other chunks, or raise the `limit` of {format_bytes(limit)} if a worker can hold that",
            )
        return [
            _Part(number, *piece)
            for number, boxes in enumerate(needs)
            for needed in boxes
            for piece in _pieces(self._edges[number], needed)
        ]

    def _add_cuts(self, parts: Iterable[_Part]) -> dict[_Part, Any]:
        """Gives what stands for each part among the arguments of a task."""
        values: dict[_Part, Any] = {}
        by_chunk = collections.defaultdict(list)
        for part in dict.fromkeys(parts):
            if (part.begin, part.end) == _box_of_chunk(self._edges[part.input], part.chunk):
                values[part] = TaskRef((self._arrays[part.input].name, *part.chunk))
            else:
                by_chunk[part.input, part.chunk].append(part)
        for (number, index), cuts in by_chunk.items():
            array, chunk = self._arrays[number], _box_of_chunk(self._edges[number], index)
            is_thin = sum(map(_elements, cuts)) <= min(_BUNDLE_BYTES / array.itemsize, _BUNDLE_SHARE * _elements(chunk))
            for bundle in [cuts] if is_thin else [[part] for part in cuts]:
                key: Any = (self._parts_name, number, *bundle[0].begin, *bundle[0].end)
                inside = [[tuple(map(operator.sub, at, chunk.begin)) for at in (p.begin, p.end)] for p in bundle]
                self._tasks[key] = Task(key, _cut, TaskRef((array.name, *index)), inside)
                values |= {part: Task(None, operator.getitem, TaskRef(key), k) for k, part in enumerate(bundle)}
        return values


def numpy_type(tensor: Tensor) -> Any:
    return taut.Array((0,), tensor.dtype()).values().dtype
