"""Runs PyTorch's own samples of its operators through AOTAutograd and Taut, and compares with eager PyTorch.

Dynamo is left out, since it would take most of the time and hands these calls on unchanged.
"""

import argparse
import collections
import copy
import sys
import warnings

import torch
from torch._functorch.aot_autograd import aot_function
from torch._functorch.compilers import nop
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from taut.torch._backend import aot_settings

RIGHT, LACKED, UNTRACED, WRONG = "right", "left to PyTorch", "not traced by PyTorch", "WRONG"


class Lacked(Exception):
    pass


def refuse(node, detail):
    raise Lacked(f"{node.target} {detail}".rstrip())


def as_function(info, sample, with_gradients):
    """A function of the sample's tensors, and those."""
    leaves, layout = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [k for k, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def function(*tensors):
        given = dict(zip(places, tensors, strict=True))
        first, others, keywords = pytree.tree_unflatten([given.get(k, leaf) for k, leaf in enumerate(leaves)], layout)
        # A view alone would stay in PyTorch. Its copy goes through a kernel.
        return [y.clone() for y in pytree.tree_leaves(info.op(first, *others, **keywords)) if torch.is_tensor(y)]

    return function, [leaves[k].detach().requires_grad_(with_gradients and leaves[k].requires_grad) for k in places]


def results_of(function, inputs):
    """The outputs, and then the gradients of those inputs that ask for one."""
    inputs = copy.deepcopy(inputs)  # Some operators update theirs. Unlike `clone`, this keeps the strides.
    torch.default_generator.manual_seed(42)  # Random samples set this seed themselves, but no graph holds that.
    outputs = function(*inputs)
    roots = [y for y in outputs if y.requires_grad]
    if not roots:
        return outputs
    seeds = [torch.arange(y.numel()).reshape(y.shape).remainder(5).sub(1.5).to(y.dtype) for y in roots]
    sources = [x for x in inputs if x.requires_grad]
    return [*outputs, *torch.autograd.grad(roots, sources, seeds, allow_unused=True, materialize_grads=True)]


def difference(got, expected):
    """Integers must be equal. A float may be off by 2e-5 of itself and 2e-5 of the largest, since sums cancel."""
    if len(got) != len(expected):
        return f"{len(got)} results for {len(expected)}"
    for mine, theirs in zip(got, expected, strict=True):
        tolerance = {"rtol": 0, "atol": 0}
        if theirs.is_floating_point() and theirs.numel():
            largest = theirs.detach().nan_to_num(0, 0, 0).abs().max().item()
            tolerance = {"rtol": 2e-5, "atol": 2e-5 * min(max(largest, 1), 100)}
        try:
            torch.testing.assert_close(mine, theirs, equal_nan=True, **tolerance)
        except AssertionError as error:
            return " ".join(str(error).split())
    return None


def without_choice_among_ties(info, sample, results):
    """`topk` may give any of several equal values, so its positions are judged by what lies there."""
    if info.name != "topk" or sample.input.is_floating_point():
        return results
    axis = sample.args[1] if len(sample.args) > 1 else sample.kwargs.get("dim", -1)
    return [results[0], sample.input.gather(axis, results[1])]


def pytorch_can_trace(function, inputs, is_dynamic):
    try:
        return bool(results_of(aot_function(function, nop, dynamic=is_dynamic), inputs))
    except Exception:  # noqa: BLE001 (it raises all kinds)
        return False


def judge(info, sample, options):
    function, inputs = as_function(info, sample, options.gradients)
    try:
        expected = results_of(function, inputs)
        got = results_of(aot_function(function, dynamic=options.dynamic, **aot_settings(refuse)), inputs)
    except Lacked as lack:
        return LACKED, str(lack)
    except Exception as error:  # noqa: BLE001 (it is Taut's fault, unless it happens without Taut too)
        return WRONG if pytorch_can_trace(function, inputs, options.dynamic) else UNTRACED, repr(error)
    if not expected:
        return UNTRACED, "it gives no tensor"
    fault = difference(*(without_choice_among_ties(info, sample, results) for results in (got, expected)))
    return (WRONG, fault) if fault else (RIGHT, "")


def spread(samples, most):
    count = min(len(samples), most or len(samples))
    return [samples[(2 * k + 1) * len(samples) // (2 * count)] for k in range(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators, such as nn.functional.conv2d; by default all")
    parser.add_argument("--samples", type=int, help="at most so many for each operator and type")
    parser.add_argument("--gradients", action="store_true", help="compares the gradients too, in f32 alone")
    parser.add_argument("--dynamic", action="store_true", help="makes all sizes symbolic")
    parser.add_argument("--verbose", action="store_true", help="says why a sample was not run")
    options = parser.parse_args()
    if unknown := set(options.names) - {info.name for info in op_db}:
        parser.error(f"there is no operator {min(unknown)}")
    warnings.simplefilter("ignore")

    totals, mapped = collections.Counter(), set()
    for info in op_db:
        if (options.names and info.name not in options.names) or info.has_nondeterministic_output:
            continue
        if options.gradients and not info.supports_autograd:
            continue
        for dtype in [torch.float32] if options.gradients else [torch.float32, torch.int64]:
            if not info.supports_dtype(dtype, "cpu"):
                continue
            counts = collections.Counter()
            torch.manual_seed(0)
            samples = list(info.sample_inputs("cpu", dtype, requires_grad=options.gradients))
            for sample in spread(samples, options.samples):
                verdict, reason = judge(info, sample, options)
                counts[verdict] += 1
                if verdict == WRONG or (options.verbose and reason):
                    print(f"{verdict}: {info.full_name} {dtype}: {reason[:300]}", flush=True)
                if verdict == WRONG:
                    print(f"  {sample.summary()[:400]}", flush=True)
                if counts.total() == 3 and counts[RIGHT] + counts[WRONG] == 0 and not options.names:
                    break  # It is not one of Taut's.
            totals += counts
            if counts[RIGHT]:
                mapped.add(info.full_name)
            if options.verbose:
                print(info.full_name, dtype, dict(counts), flush=True)
    print(f"{len(mapped)} operators:", ", ".join(f"{totals[v]} {v}" for v in (RIGHT, WRONG, LACKED, UNTRACED)))
    return 1 if totals[WRONG] or not totals[RIGHT] else 0


if __name__ == "__main__":
    sys.exit(main())
