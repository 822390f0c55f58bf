"""A pipeline as Taut's tensors, and random schedules for it."""

import random
from dataclasses import dataclass
from typing import Any

from pipelines import Pipeline, Stage

import taut


@dataclass
class Language:
    operand: taut.Tensor | None

    def real(self, value: taut.Expr) -> taut.Expr:
        return taut.cast("float32", value)

    def select(self, condition: taut.Expr, a: taut.Expr, b: taut.Expr | float) -> taut.Expr:
        return taut.select(condition, a, b)


def tensor_of(stage: Stage, source: taut.Tensor, language: Language) -> taut.Tensor:
    axes = [taut.reduce_axis(depth, f"k{d}") for d, depth in enumerate(stage.depths)]

    def element(*indices: Any) -> Any:
        value = stage.body(language, source, *indices, *axes)
        return (taut.sum if stage.reducer == "sum" else taut.reduce_max)(value, axes) if axes else value

    if stage.scan_axis is not None:
        return taut.op.cumsum(source, stage.scan_axis)
    return taut.compute(stage.shape, element, stage.name)


def define(pipeline: Pipeline) -> tuple[list[taut.Tensor], list[taut.Tensor]]:
    """Gives the inputs, and a tensor for each stage."""
    inputs = [taut.placeholder(pipeline.shape, pipeline.dtype, "input")]
    tensors = inputs[:]
    for stage in pipeline.stages:
        if stage.operand:
            inputs.append(taut.placeholder(stage.operand, "float32", "operand"))
        tensors.append(tensor_of(stage, tensors[-1], Language(inputs[-1] if stage.operand else None)))
    return inputs, tensors[1:]


def shuffle_loops(stage: taut.Stage, extents: list[int], rank: int, pick: random.Random) -> None:
    """Vectors along one loop, most often the last of the result or of the reduction, and maybe a tile of another."""
    loops = stage.loops()
    along = pick.choice([rank - 1, rank - 1, len(loops) - 1, pick.randrange(len(loops))])
    loops[along], lanes = stage.split(loops[along], pick.choice([8, 8, 16, 32]))
    unrolled: list[taut.Axis] = []
    inner: list[taut.Axis] = []
    for d, extent in enumerate(extents):
        if d != along and extent <= 5 and pick.random() < 0.6:
            unrolled.append(loops[d])
    if pick.random() < 0.6 and (d := pick.randrange(len(loops))) != along and extents[d] > 5:
        factor = pick.choice([2, 4, 8, 8, 32])
        loops[d], tile = stage.split(loops[d], factor)
        (unrolled if factor <= 8 else inner).append(tile)
    outer = [loop for loop in loops if not any(loop.same_as(other) for other in unrolled)]
    if pick.random() < 0.4:
        pick.shuffle(outer)
    stage.reorder([*outer, *inner, *unrolled, lanes]).vectorize(lanes)
    for loop in unrolled:
        stage.unroll(loop)


def random_schedule(pipeline: Pipeline, tensors: list[taut.Tensor], pick: random.Random) -> taut.Schedule:
    """Taut may refuse it."""
    s = taut.Schedule([tensors[-1]])
    reader = None
    for stage, tensor in reversed(list(zip(pipeline.stages, tensors, strict=True))):
        if reader is not None and not stage.depths and stage.scan_axis is None and pick.random() < 0.5:
            s[tensor].compute_inline()
            continue
        if pick.random() < 0.95:
            shuffle_loops(s[tensor], stage.shape + stage.depths, len(stage.shape), pick)
        if reader is not None and pick.random() < 0.3:
            s[tensor].compute_at(reader, reader.loops()[0])
        reader = s[tensor]
    return s
