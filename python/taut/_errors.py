"""What the library raises."""

import re

from taut._core import Location

# Hints are written once, for C++.
_SPELLINGS = [
    (r"\{\.(\w+) = ([\w:]+)\}", r"\1=\2"),
    (r"=true\b", "=True"),
    (r"=false\b", "=False"),
    (r"BuildOptions::", ""),
    (r"(?<=\w)::(?=\w)", "."),
]


class Error(Exception):
    """The base of all that Taut raises. Its text has the place, the cause, how things stand, and a hint."""

    __module__ = "taut"

    def __init__(self, cause: str, state: str = "", hint: str = "", place: Location | None = None) -> None:
        for cpp, python in _SPELLINGS:
            hint = re.sub(cpp, python, hint)
        self._parts = (cause, state, hint, place or Location.current())
        start = f"{self.place()}: " if self.place().is_known() else ""
        super().__init__("\n  ".join(line for line in (start + cause, state, hint and f"hint: {hint}") if line))

    def __reduce__(self) -> tuple[type["Error"], tuple[str, str, str, Location]]:
        return type(self), self._parts

    def cause(self) -> str:
        """What is wrong."""
        return self._parts[0]

    def state(self) -> str:
        """How things stand, such as a stage's loops. It may be empty, or span lines."""
        return self._parts[1]

    def hint(self) -> str:
        """A way out. It may be empty."""
        return self._parts[2]

    def place(self) -> Location:
        """The line of Python, or the model's node, that is at fault."""
        return self._parts[3]


class InternalError(Error):
    """An Error that is Taut's fault and not its user's. Please report it."""

    __module__ = "taut"
