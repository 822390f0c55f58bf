"""How tensors, schedules and kernels are pickled.

A schedule is its outputs and its trace, and a kernel is what it was built from. A tensor is a list of parts, oldest
first: the variables and the definitions that it rests on. Each part has one Python object while a pickle is written, so
pickle itself stores it once, and tensors that shared it do so again.

Pickles name the functions `_restore...`, so those keep their names and parameters.
"""

import copyreg
import weakref
from typing import Any

from taut import _core
from taut._core import _parts

_Reduced = tuple[Any, ...]


class _Part:
    """A variable or a definition, or else an expression over those."""

    def __init__(self, value: object) -> None:
        self.uses, *self.fields = _parts.save(value)

    def __reduce__(self) -> _Reduced:
        return _restore_part, ([_part_for(used) for used in self.uses], *self.fields)


_parts_by_age: weakref.WeakValueDictionary[int, _Part] = weakref.WeakValueDictionary()


def _part_for(value: object) -> _Part:
    age = _parts.age_of(value)
    return _parts_by_age.get(age) or _parts_by_age.setdefault(age, _Part(value))


def _with_all_it_uses(root: _Part) -> list[_Part]:
    """In this order pickle never recurses, however deep the graph is."""
    found: dict[int, _Part] = {}
    pending = list(root.uses)
    while pending:
        used = pending.pop()
        if (age := _parts.age_of(used)) not in found:
            found[age] = _part_for(used)
            pending += found[age].uses
    return [found[age] for age in sorted(found)] + [root]


def _restore_part(*fields: Any) -> object:
    return _parts.restore(*fields)


def _restore_expr(parts: list[Any]) -> Any:
    return parts[-1]


def _restore_tensor(parts: list[Any], result: int) -> _core.Tensor:
    return _parts.result_of(parts[-1], result)


def _restore_schedule(outputs: Any, trace: _core.Trace, intrinsics: Any, engines: Any) -> _core.Schedule:
    schedule = _core.Schedule(outputs)
    schedule.replay(trace, intrinsics=intrinsics, engines=engines)
    return schedule


def _restore_kernel(schedule: _core.Schedule, arguments: Any, options: dict[str, Any]) -> _core.Kernel:
    return _core.build(schedule, arguments, **options)


def _restore_intrinsic(definition: _core.Tensor, inputs: Any, function: Any, tolerance: Any) -> _core.Intrinsic:
    if function is None:
        return _core.tensor_core(inputs[0].dtype())
    return _core.Intrinsic(definition, inputs, function, tolerance=tolerance)


def _restore_engine(name: str, start: Any, wait: Any, max_levels: int) -> _core.CopyEngine:
    if start is None:
        return _core.SimulatedCopyEngine(name, max_levels=max_levels)
    return _core.CopyEngine(name, start, wait, max_levels=max_levels)


copyreg.pickle(_core.Expr, lambda e: (_restore_expr, (_with_all_it_uses(_Part(e)),)))
copyreg.pickle(_core.Axis, lambda axis: (_restore_expr, (_with_all_it_uses(_part_for(axis)),)))
copyreg.pickle(_core.Tensor, lambda t: (_restore_tensor, (_with_all_it_uses(_part_for(t)), t.result())))
copyreg.pickle(_core.Schedule, lambda schedule: (_restore_schedule, _parts.of_schedule(schedule)))
copyreg.pickle(_core.Kernel, lambda kernel: (_restore_kernel, _parts.of_kernel(kernel)))
copyreg.pickle(_core.Intrinsic, lambda intrinsic: (_restore_intrinsic, _parts.of_intrinsic(intrinsic)))
for _engine in _core.CopyEngine, _core.SimulatedCopyEngine:
    copyreg.pickle(_engine, lambda engine: (_restore_engine, _parts.of_engine(engine)))
