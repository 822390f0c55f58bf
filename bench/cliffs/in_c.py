"""A pipeline as plain loops in C, one nest for each stage, compiled at -O3 -march=native."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pipelines import Pipeline, Stage, replaced


def operator(pattern: str) -> Callable[[Any, Any], "Text"]:
    return lambda a, b: Text(pattern.format(a, f"{b}f" if isinstance(b, float) else b))


@dataclass(eq=False)
class Text:
    """An expression, or the name of an array. No number that is divided is negative."""

    code: str

    def __str__(self) -> str:
        return self.code

    def __getitem__(self, indices: Any) -> "Text":
        return Text(self.code + "".join(f"[{index}]" for index in indices))

    __add__, __sub__, __rsub__, __mul__ = map(operator, ["({} + {})", "({} - {})", "({1} - {0})", "({} * {})"])
    __floordiv__, __mod__, __and__ = map(operator, ["({} / {})", "({} % {})", "({} && {})"])
    __eq__, __lt__, __ge__ = map(operator, ["({} == {})", "({} < {})", "({} >= {})"])  # type: ignore[assignment]


@dataclass
class Language:
    operand: Text

    def real(self, value: Text) -> Text:
        return Text(f"(float){value}")

    def select(self, condition: Text, a: Text, b: Text | float) -> Text:
        return operator(f"({condition} ? {{}} : {{}})")(a, b)


def loops(variables: list[Text], extents: list[int]) -> str:
    return "".join(f"for (long {v} = 0; {v} < {extent}; ++{v}) " for v, extent in zip(variables, extents, strict=True))


def nest(stage: Stage, number: int) -> str:
    own, inner = [Text(f"i{d}") for d in range(len(stage.shape))], [Text(f"k{d}") for d in range(len(stage.depths))]
    value = stage.body(Language(Text(f"w{number}")), Text(f"t{number}"), *own, *inner)
    target = Text(f"t{number + 1}")
    if (d := stage.scan_axis) is not None:
        body = f"{target[own]} = ({own[d]} > 0 ? {target[replaced(own, d, own[d] - 1)]} : 0) + {value};"
    elif inner:
        first, update = ("0", "a + v") if stage.reducer == "sum" else ("-__builtin_inff()", "a > v ? a : v")
        body = (
            f"float a = {first}; {loops(inner, stage.depths)}{{ float v = {value}; a = {update}; }} {target[own]} = a;"
        )
    else:
        body = f"{target[own]} = {value};"
    return f"{loops(own, stage.shape)}{{ {body} }}"


def source_of(pipeline: Pipeline) -> str:
    """Its function takes the input, the operands and the output."""

    def array(name: str, shape: list[int], dtype: str = "float32") -> str:
        extents = "".join(f"[{extent}]" for extent in shape)
        return f"{'float' if dtype == 'float32' else 'unsigned char'} {name}{extents}"

    stages = pipeline.stages
    parameters = [array("t0", pipeline.shape, pipeline.dtype)]
    parameters += [array(f"w{k}", stage.operand) for k, stage in enumerate(stages) if stage.operand]
    parameters.append(array(f"t{len(stages)}", stages[-1].shape))
    lines = [f"static {array(f't{k + 1}', stage.shape)};" for k, stage in enumerate(stages[:-1])]
    lines.append(f"void run({', '.join(text.replace('[', '[restrict ', 1) for text in parameters)}) {{")
    return "\n".join([*lines, *(nest(stage, k) for k, stage in enumerate(stages)), "}"])


def compiled(pipeline: Pipeline, level: str = "-O3") -> Callable[..., None]:
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ.get("CC", "cc"), level, "-march=native", "-shared", "-fPIC", "-xc", "-", "-o"]
        subprocess.run([*command, f"{folder}/run.so"], input=source_of(pipeline), text=True, check=True)
        run = ctypes.CDLL(f"{folder}/run.so").run
    return lambda *arrays: run(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
