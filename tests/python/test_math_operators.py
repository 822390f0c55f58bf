"""Einstein sums, normalizations, sorts and random numbers, against NumPy."""

import numpy as np
import pytest

import taut
from taut import op

RNG = np.random.default_rng(0)


def computed(define, *arrays, symbolic=False, scheduled=True):
    """The results of `define`. With `symbolic`, each extent other than 1 is a size of its own."""
    inputs = [
        taut.placeholder([taut.size_var() if symbolic and n != 1 else n for n in x.shape], x.dtype) for x in arrays
    ]
    results = define(*inputs)
    outputs = list(results) if isinstance(results, tuple) else [results]
    schedule = taut.Schedule(outputs)
    if scheduled:
        taut.auto_schedule(schedule)
    return taut.build(schedule, inputs + outputs)(*arrays)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iji->j", [(3, 2, 3)]),
        ("b...Ba", [(2, 3, 4, 5)]),
        ("ij,jk,kl,l->i", [(2, 3), (3, 4), (4, 5), (5,)]),
        ("ab,cd,,b->ca", [(2, 3), (4, 5), (), (1,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum_agrees_with_numpy(equation, shapes, symbolic):
    arrays = [RNG.integers(-5, 5, shape) for shape in shapes]
    found = computed(lambda *x: op.einsum(equation, x), *arrays, symbolic=symbolic)
    np.testing.assert_array_equal(found, np.einsum(equation, *arrays), strict=True)


def test_einsum_contracts_the_cheapest_pair_first():
    a, b, v = (taut.placeholder(shape, "float32") for shape in [(50, 60), (60, 70), (70,)])
    assert [tuple(map(int, t.shape())) for t in taut.stages_of(op.einsum("ij,jk,k", [a, b, v]))] == [(60,), (50,)]


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("ij", "a term for each of the 2 operands"),
        ("ijk,jk", "for an operand of rank 2"),
        ("i.j,jk", "letters and one ellipsis"),
        ("ij,kl->m", "m in its result and in no operand"),
        ("ij,kl->ii", "i twice"),
        ("ij,jk", "two extents of j are 3 and 2"),
        ("ii,jk", "two extents of i are 2 and 3"),
    ],
)
def test_einsum_refuses_an_equation_that_does_not_fit(equation, cause):
    x = taut.placeholder((2, 3), "float32")
    with pytest.raises(taut.Error, match=cause):
        op.einsum(equation, [x, x])


def test_the_kernel_checks_the_sizes_of_an_einsum_even_if_one_is_0():
    with pytest.raises(taut.Error, match="two extents of j are 0 and 3"):
        computed(lambda *x: op.einsum("ij,jk", x), normal(2, 0), normal(3, 2), symbolic=True)


@pytest.mark.parametrize("symbolic", [False, True])
def test_normalizations_agree_with_numpy(symbolic):
    x, scale, bias = normal(2, 6, 5) + 30, normal(6), normal(6)
    groups = x.reshape(2, 3, -1).astype(float)
    standard = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 0.25)
    found = computed(lambda x, s, b: op.group_norm(x, 3, s, b, epsilon=0.25), x, scale, bias, symbolic=symbolic)
    np.testing.assert_allclose(found, standard.reshape(x.shape) * scale[:, None] + bias[:, None], atol=1e-4)
    found = computed(lambda x, s: op.rms_norm(x, s, axis=1, epsilon=0.25), x, scale[:, None], symbolic=symbolic)
    np.testing.assert_allclose(found, x / np.sqrt((x * x).mean((1, 2), keepdims=True) + 0.25) * scale[:, None], 1e-5)
    with pytest.raises(taut.Error, match="6 channels do not make 4 groups"):
        computed(lambda x: op.group_norm(x, 4, 1, 0), x, symbolic=symbolic)


def test_logarithms_of_sums_keep_small_terms_and_infinities():
    inf = np.inf
    x = np.array([[0, -18, -18], [900, 900, -inf], [-inf] * 3, [inf, 1, inf], [inf, np.nan, 0]], np.float32)
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.reduce(x.astype(float), 1)
    np.testing.assert_allclose(computed(lambda x: op.reduce_logsumexp(x, [1]), x), expected, rtol=1e-6)
    np.testing.assert_allclose(computed(op.log_softmax, x[:2]), x[:2] - expected[:2, None], rtol=1e-6)
    assert computed(op.reduce_logsumexp, normal(0, 2)) == -inf


def test_a_running_product_agrees_with_numpy():
    x = RNG.integers(-3, 4, (3, 20))
    np.testing.assert_array_equal(computed(lambda x: op.cumprod(x, 1, reverse=True), x), x[:, ::-1].cumprod(1)[:, ::-1])


@pytest.mark.parametrize(
    ("dtype", "shape", "k", "axis", "symbolic"),
    [
        ("float16", (3, 40), 7, 1, False),
        ("float32", (2, 3000), 50, 1, False),
        ("float64", (1500, 2), 1500, 0, False),
        ("int8", (2, 2000, 2), 1100, 1, False),
        ("uint64", (3, 70), 5, 1, True),
        ("bool", (90,), 60, 0, False),
    ],
)
@pytest.mark.parametrize("order", [op.Order.ascending, op.Order.descending])
def test_topk_is_a_stable_sort_cut_short(dtype, shape, k, axis, symbolic, order):
    if "float" in dtype:
        x = RNG.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, *normal(200)], shape).astype(dtype)
    else:
        x = RNG.integers(-128, 128, shape).astype(dtype) if dtype != "bool" else RNG.random(shape) < 0.5
    ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
    expected = np.argsort(ranks if order == op.Order.ascending else -ranks, axis, kind="stable").take(range(k), axis)
    values, positions = computed(lambda x: op.topk(x, k, axis, order=order), x, symbolic=symbolic)
    np.testing.assert_array_equal(positions, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, axis))


def test_one_topk_kernel_takes_any_length_and_count():
    x, count = taut.placeholder((taut.size_var(),), "float32"), taut.placeholder((taut.size_var(),), "bool")
    positions = op.topk(x, count.shape()[0])[1]
    kernel = taut.build(taut.Schedule([positions]), [x, count, positions])
    for n, k in [(0, 0), (1, 1), (9, 0), (9, 9), (777, 30)]:
        scores = normal(n)
        np.testing.assert_array_equal(kernel(scores, np.zeros(k, bool)), np.argsort(-scores)[:k])
    for n in [0, 2]:
        with pytest.raises(taut.Error, match=f"k is 3, but the axis has extent {n}"):
            kernel(normal(n), np.zeros(3, bool))


def test_random_numbers_are_those_of_splitmix64():
    # Its first outputs from the state 0, as published with the generator.
    outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    for dtype, digits in [("float16", 11), ("float32", 24), ("float64", 53)]:
        found = computed(lambda seed, dtype=dtype: op.random_uniform((3,), seed, dtype), np.array(0))
        assert found.tolist() == [(bits >> (64 - digits)) / 2**digits for bits in outputs]


@pytest.mark.parametrize(
    ("draw", "moments"), [(op.random_uniform, [1 / 2, 1 / 3, 1 / 5]), (op.random_normal, [0, 1, 3])]
)
def test_random_numbers_have_their_distribution_under_any_schedule(draw, moments):
    x = computed(lambda: draw((500, 401), -1))
    np.testing.assert_allclose([np.mean(x**n) for n in (1, 2, 4)], moments, rtol=0.02, atol=0.01)
    np.testing.assert_array_equal(computed(lambda: draw((500 * 401,), -1), scheduled=False), x.ravel())
    other = computed(lambda: draw((500, 401), 0))
    for neighbours in [other, np.roll(other, 1), np.roll(x, 1), np.roll(x, 1, 0)]:
        assert abs(np.corrcoef(x.ravel(), neighbours.ravel())[0, 1]) < 0.01
