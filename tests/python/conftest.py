import pytest

import taut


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
