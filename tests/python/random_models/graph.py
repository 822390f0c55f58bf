"""A graph that grows a node at a time, and knows every value in each of a few runs.

ONNX Runtime evaluates a node as it is added. One that it refuses in any run is dropped, so a recipe need only be
right most of the time. An extent is a tuple with one size per run: (3, 3, 3) is fixed, and (2, 0, 5) is open.
"""

import copy
import dataclasses
import itertools
import random

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_models import NEWEST_OPSET, onnxruntime_session, versioned

FLOATS = ["float32"] * 6 + ["float64", "float16"]
INTEGERS = ["int64", "int64", "int32", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64"]
TYPES = FLOATS * 3 + INTEGERS + ["bool"] * 2


class Unfit(Exception):
    """The recipe does not suit the values that it drew."""


def require(condition):
    if not condition:
        raise Unfit


def is_fixed(extent):
    return len(set(extent)) == 1


@dataclasses.dataclass(eq=False)
class Value:
    name: str
    runs: list  # An array for each run, or a list of them for a sequence.
    exact: bool = True  # No rounding went into it, so every runtime has the same bits.

    @property
    def dtype(self):
        return self.runs[0].dtype

    @property
    def shape(self):
        return list(zip(*(array.shape for array in self.runs)))

    @property
    def rank(self):
        return self.runs[0].ndim

    def declared(self, with_shape=True):
        if isinstance(self.runs[0], list):
            element = helper.np_dtype_to_tensor_dtype(self.runs[0][0].dtype)
            return helper.make_tensor_sequence_value_info(self.name, element, None)
        shape = [extent[0] if is_fixed(extent) else "n" + "_".join(map(str, extent)) for extent in self.shape]
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, element, shape if with_shape else [None] * self.rank)


def names_read(node):
    """Also from within its subgraphs."""
    graphs = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return {*node.input}.union(*(names_read(inner) for graph in graphs for inner in graph.node))


def is_tame(array):
    return array.size <= 5000 and np.all(np.abs(array.astype(float)) <= 1000)


def is_round(array):
    return array.dtype.kind != "f" or np.all((array.astype(float) * 64 % 1 == 0) & (np.abs(array) < 32))


class Graph(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice([self.randint(7, 13), self.randint(11, 21), self.randint(17, NEWEST_OPSET)])
        self.run_count = self.choice([1, 3])
        least = self.choice([0, 1, 1, 2])
        self.open_extents = [tuple(self.sample(range(least, 7), self.run_count)) for _ in range(2)]
        self.names = (f"v{k}" for k in itertools.count())
        self.known, self.inputs, self.weights = {}, [], []  # Subgraphs share these.
        self.nodes, self.pool, self.depth = [], [], 0

    def __copy__(self):
        twin = Graph.__new__(Graph)
        twin.__dict__.update(self.__dict__)
        twin.seed(self.random())
        return twin

    def subgraph(self, *like):
        """A graph that sees this one's values, and its own inputs. Those change, so floats do not count as exact."""
        inner = copy.copy(self)
        inputs = [Value(next(self.names), value.runs, value.dtype.kind != "f") for value in like]
        inner.nodes, inner.pool, inner.depth = [], self.pool + inputs, self.depth + 1
        inner.known = self.known | {value.name: value for value in inputs}
        return inner, inputs

    def as_attribute(self, inputs, outputs):
        outputs = [self.add("Identity", value) for value in outputs]
        sides = ([value.declared(with_shape=False) for value in side] for side in (inputs, outputs))
        return helper.make_graph(self.nodes, next(self.names), *sides)

    def flip(self, chance=0.5):
        return self.random() < chance

    def fixed(self, size):
        return (size,) * self.run_count

    def extent(self):
        return self.choice(self.open_extents) if self.flip() else self.fixed(self.choice([1, 2, 2, 3, 4, 5, 8, 17]))

    def given(self, runs, as_input=False):
        """An input or an initializer."""
        value = Value(next(self.names), runs)
        (self.inputs if as_input else self.weights).append(value)
        return value

    def constant(self, numbers, dtype=None):
        return self.given([np.asarray(numbers, dtype)] * self.run_count)

    def fresh(self, shape, dtype, low=-3, high=3):
        """Whole numbers or quarters from low to high. A bound may be an extent."""
        dtype, runs = np.dtype(dtype), []
        steps = 4 if dtype.kind == "f" else 1
        for run in range(self.run_count):
            least, most = (bound[run] if isinstance(bound, tuple) else bound for bound in (low, high))
            least = max(least, 0) if dtype.kind in "ub" else least
            most = 1 if dtype.kind == "b" else most
            sizes = [extent if isinstance(extent, int) else extent[run] for extent in shape]
            require(least <= most and np.prod(sizes) <= 5000)
            drawn = self.numbers.integers(int(least * steps), int(most * steps) + 1, sizes)
            runs.append(np.asarray(drawn / steps).astype(dtype))
        if all(isinstance(part, int | float) or is_fixed(part) for part in [*shape, low, high]) and self.flip():
            return self.constant(runs[0])
        return self.given(runs, as_input=True)

    def pick(self, kinds="fiub", ranks=range(6), exact=False):
        """A value at hand, most likely a recent one, or else a new one."""
        fit = [v for v in self.pool if v.dtype.kind in kinds and v.rank in ranks and (v.exact or not exact)]
        if fit and self.flip(0.95):
            return self.choice(fit[-2:] if self.flip(0.7) else fit)
        rank = self.choice([rank for rank in [0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5] if rank in ranks])
        dtype = self.choice([name for name in TYPES if np.dtype(name).kind in kinds])
        self.pool.append(self.fresh([self.extent() for _ in range(rank)], dtype))
        return self.pool[-1]

    def add(self, operator, *inputs, outputs=1, rounds=False, **settings):
        """Adds a node. A setting becomes an attribute or an input, as the opset has it, or is left out if it has none."""
        require(onnx.defs.has(operator, self.opset))
        schema = onnx.defs.get_schema(operator, self.opset)
        inputs, attributes = list(inputs), {}
        parameters = [parameter.name for parameter in schema.inputs]
        for name, setting in settings.items():
            if name in schema.attributes and setting is not None:
                require(not isinstance(setting, Value) and np.size(setting))
                attributes[name] = setting.tolist() if isinstance(setting, np.ndarray | np.generic) else setting
            elif name in parameters and setting is not None:
                inputs += [None] * (parameters.index(name) + 1 - len(inputs))
                inputs[parameters.index(name)] = setting
        inputs = [
            x if x is None or isinstance(x, Value) else self.constant(x, None if np.size(x) else int) for x in inputs
        ]
        names = [next(self.names) for _ in range(outputs)]
        node = helper.make_node(operator, [x.name if x else "" for x in inputs], names, **attributes)

        exact = not rounds and all(value.exact for value in self.read_by(node))
        results = [Value(name, list(runs), exact) for name, runs in zip(names, zip(*self.evaluate(node)))]
        tensors = [value for value in results if not isinstance(value.runs[0], list)]
        for value in tensors:
            require(all(array.ndim == value.rank <= 5 and is_tame(array) for array in value.runs))
            value.exact = value.dtype.kind != "f" or (exact and all(map(is_round, value.runs)))
        self.nodes.append(node)
        self.known.update({value.name: value for value in results})
        self.pool += tensors
        return results[0] if outputs == 1 else results

    def read_by(self, node):
        names = names_read(node)
        return [value for value in [*self.inputs, *self.weights, *self.known.values()] if value.name in names]

    def alone(self, node):
        """A model of just this node, and its inputs in each run."""
        inputs = self.read_by(node)
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        graph = helper.make_graph([node], "node", [value.declared() for value in inputs], outputs)
        return versioned(graph, self.opset), self.feeds(inputs)

    def feeds(self, inputs):
        return [{value.name: value.runs[run] for value in inputs} for run in range(self.run_count)]

    def evaluate(self, node):
        model, feeds = self.alone(node)
        try:
            session = onnxruntime_session(model.SerializeToString())
            return [session.run(None, feed) for feed in feeds]
        except Exception as refusal:
            raise Unfit from refusal

    def grow(self, recipes, count):
        for _ in range(20 * count):
            nodes, pool = list(self.nodes), list(self.pool)
            try:
                self.choice(recipes)(self)
                count -= 1
            except Unfit:
                self.nodes, self.pool = nodes, pool
            if not count:
                return

    def results(self):
        """The tensors that no node reads."""
        read = set().union(*map(names_read, self.nodes))
        return [value for value in self.pool if value.name in self.known and value.name not in read]

    def model(self, outputs):
        """The model that gives these values, and its inputs in each run."""
        needed, nodes = {value.name for value in outputs}, []
        for node in reversed(self.nodes):
            if needed & set(node.output):
                needed |= names_read(node)
                nodes.insert(0, node)
        inputs = [value for value in self.inputs if value.name in needed]
        weights = [numpy_helper.from_array(value.runs[0], value.name) for value in self.weights if value.name in needed]
        sides = [value.declared() for value in inputs], [value.declared(with_shape=False) for value in outputs]
        return versioned(helper.make_graph(nodes, "random", *sides, weights), self.opset), self.feeds(inputs)
