"""Taut as a back end of `torch.compile`, and Taut's kernels as operators of PyTorch. docs/torch.md is the manual.

`torch.compile(model, backend="taut")` finds the back end through the package's entry point, with no import.
"""

from taut.torch._backend import FallbackWarning as FallbackWarning
from taut.torch._backend import backend as backend
from taut.torch._custom_op import custom_op as custom_op
