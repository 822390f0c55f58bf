import enum
from typing import NoReturn

from taut._errors import Error


class Device(enum.Enum):
    """The kind of processor that runs a kernel's loops. Its name will do in its place."""

    __module__ = "taut"

    cpu = "cpu"
    cuda = "cuda"
    #: The program of a CUDA GPU, run on the CPU and its arrays, with every access checked.
    simulated = "simulated"

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise Error(f"there is no device {value!r:.80}", hint='give "cpu", "cuda" or "simulated"')
