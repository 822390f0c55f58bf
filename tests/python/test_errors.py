"""An error quotes the line of Python that is at fault."""

import linecache
import pickle

import numpy as np
import pytest

import taut


def faulty_line(action):
    with pytest.raises(taut.Error) as raised:
        action()
    place = raised.value.place()
    assert str(raised.value).startswith(f"{__file__}:{place.line()}: {raised.value.cause()}")
    return linecache.getline(place.file_name(), place.line()).strip()


def test_a_fault_inside_a_definition_quotes_its_own_line():
    a, b = taut.placeholder((4,), "float32"), taut.placeholder((4,), "int32")

    def element(i):
        return a[i] + b[i]

    assert faulty_line(lambda: taut.compute((4,), element)) == "return a[i] + b[i]"


def test_a_fault_that_only_the_build_finds_quotes_its_directive():
    x = taut.placeholder((taut.size_var(),), "float32")
    y = taut.op.exp(x)
    s = taut.Schedule([y])
    s[y].vectorize(y.axis(0))
    assert faulty_line(lambda: taut.build(s, [x, y])) == "s[y].vectorize(y.axis(0))"


def test_a_failed_check_quotes_its_definition(compiled):
    x, indices = taut.placeholder((4,), "float32"), taut.placeholder((1,), "int64")
    y = taut.op.gather(x, indices)
    kernel = compiled([x, indices], y)
    assert faulty_line(lambda: kernel(np.zeros(4, np.float32), np.array([9]))) == "y = taut.op.gather(x, indices)"


def test_a_wrong_call_quotes_the_call(doubling):
    assert "doubling(np.zeros(3))" in faulty_line(lambda: doubling(np.zeros(3)))


def test_a_wrong_dtype_quotes_the_caller():
    assert "complex64" in faulty_line(lambda: taut.placeholder((), "complex64"))


def test_an_entered_place_stands_for_the_line():
    with pytest.raises(taut.Error, match=r"^my node: "), taut.Location.named("my node"):
        taut.placeholder((-1,), "float32")
    assert taut.Location.current().file_name() == __file__


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        (lambda i: i, "does not take 2 indices"),
        (lambda i, j: "text", "cannot return 'text'"),
        (lambda i, j: None, "null"),
        (lambda i, j: taut.placeholder((3,), "int8")[1:], "not slice"),
    ],
)
def test_a_wrong_function_is_refused(element, cause):
    with pytest.raises(taut.Error, match=cause):
        taut.compute((2, 2), element)


def test_what_a_function_raises_passes_through():
    with pytest.raises(TypeError, match="has no len"):
        taut.compute((2,), lambda i: len(i))


def test_a_tensor_is_not_iterated_without_end():
    with pytest.raises(TypeError):
        list(taut.placeholder((2,), "int8"))


def test_hints_are_spelled_in_python(doubling):
    with pytest.raises(taut.Error, match="checked=True"):
        doubling.profile()


def test_an_error_pickles_with_its_parts():
    error = pickle.loads(pickle.dumps(taut.Error("why", "how", "way out", taut.Location.in_file("a.py", 3))))
    assert str(error) == "a.py:3: why\n  how\n  hint: way out"
    assert (error.state(), error.place().line()) == ("how", 3)
