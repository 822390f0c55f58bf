"""Calls the library that sgemm.cc exports on NumPy's arrays, through DLPack and with no copy.

python3 from_numpy.py ./libsgemm.so
"""

import ctypes
import sys
from typing import Any

import numpy as np

library = ctypes.CDLL(sys.argv[1])
library.taut_last_error.restype = ctypes.c_char_p

capsule_pointer = ctypes.pythonapi.PyCapsule_GetPointer
capsule_pointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
capsule_pointer.restype = ctypes.c_void_p


def sgemm(*arrays: Any) -> None:
    # Each capsule holds a DLManagedTensor, which starts with its DLTensor, and frees it when it goes.
    capsules = [array.__dlpack__() for array in arrays]
    a, b, c = (ctypes.c_void_p(capsule_pointer(capsule, b"dltensor")) for capsule in capsules)
    if library.sgemm_run(a, b, c) != 0:
        raise ValueError(library.taut_last_error().decode())


random = np.random.default_rng(1)
a = random.random((100, 70), dtype=np.float32)
b = random.random((70, 90), dtype=np.float32)
c = np.empty((100, 90), dtype=np.float32)
sgemm(a, b, c)
np.testing.assert_allclose(c, a @ b, rtol=1e-5)
print("the product is NumPy's")

try:
    sgemm(np.asfortranarray(a), b, c)
except ValueError as error:
    print(error)
else:
    sys.exit("a column-major matrix was not refused")
