"""Runs the node tests of the package onnx through taut.onnx.backend, and prints those that fail.

onnx_suite.py [REGEX]
"""

import re
import sys
import time
import warnings

import onnx.backend.test
from onnx.backend.test.loader import load_model_tests

import taut.onnx.backend


def main():
    warnings.simplefilter("ignore")
    cases = [case for case in load_model_tests(kind="node") if re.search(sys.argv[1], case.name)]
    passed = 0
    for case in cases:
        start = time.process_time()
        try:
            model = taut.onnx.backend.prepare(case.model)
            for inputs, expected in case.data_sets:
                plain = [[onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in side] for side in (inputs, expected)]
                onnx.backend.test.BackendTest.assert_similar_outputs(plain[1], model.run(plain[0]), case.rtol, case.atol)
            passed += 1
        except Exception as error:
            print(case.name, " ".join(str(error).split())[:300], flush=True)
        if time.process_time() - start > 2:
            print(case.name, f"took {time.process_time() - start:.0f} s", flush=True)
    print(f"{passed} of {len(cases)} pass")


if __name__ == "__main__":
    main()
