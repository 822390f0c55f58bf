import os

import pytest

import taut

os.environ["TAUT_USE_TUNING"] = "0"  # What the developer has tuned must not change a test.


@pytest.fixture
def compiled():
    """Builds outputs under the default schedule, for the inputs and then the outputs."""

    def build(inputs, outputs, **options):
        outputs = outputs if isinstance(outputs, list) else [outputs]
        return taut.build(taut.Schedule(outputs), [*inputs, *outputs], **options)

    return build


@pytest.fixture
def doubling(compiled):
    """A kernel that doubles a matrix of any size."""
    x = taut.placeholder((taut.size_var("m"), taut.size_var("n")), "float32", "x")
    return compiled([x], taut.compute(x.shape(), lambda i, j: x[i, j] * 2, "y"))


@pytest.fixture
def cluster():
    """A Dask client with two worker processes on the loopback interface."""
    import distributed

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as workers, distributed.Client(workers) as client:
        yield client
