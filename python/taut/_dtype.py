"""The types of elements."""

import enum
from typing import Any, TypeAlias

#: A DType, a NumPy or PyTorch dtype, or a NumPy name.
DTypeLike: TypeAlias = Any


class DType(enum.Enum):
    """The type of an element or a scalar expression. `DType(x)` converts a NumPy or PyTorch dtype, or a NumPy name."""

    boolean = "bool"
    i8 = "int8"
    i16 = "int16"
    i32 = "int32"
    i64 = "int64"
    u8 = "uint8"
    u16 = "uint16"
    u32 = "uint32"
    u64 = "uint64"
    f16 = "float16"
    bf16 = "bfloat16"
    f32 = "float32"
    f64 = "float64"

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"DType.{self.name}"

    @classmethod
    def _missing_(cls, value: object) -> "DType":
        from taut._errors import Error

        if isinstance(value, str) and value in cls.__members__:  # To NumPy, "i8" has eight bytes.
            raise Error(f'"{value}" is not taken as a type', hint=f'write taut.DType.{value} or "{cls[value].value}"')
        name = _numpy_name(value)
        for member in cls:
            if member.value == name:
                return member
        raise Error(f"Taut has no type {name}", hint="use one of " + ", ".join(member.value for member in cls))


def _numpy_name(value: Any) -> str:
    if type(value).__module__ == "torch":
        return str(value).removeprefix("torch.")
    import numpy

    try:
        return repr(value) if value is None else str(numpy.dtype(value))
    except (TypeError, ValueError):
        return repr(value)
