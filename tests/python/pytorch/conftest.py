import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def builds(monkeypatch):
    """The kernels that have been built since the test began."""
    import taut

    made = []
    build = taut.build

    def counting_build(*arguments, **options):
        made.append(build(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(taut, "build", counting_build)
    return made
