"""Recipes for If, Loop and Scan, whose bodies are random graphs too."""

from random_models import arithmetic, layers, shapes
from random_models.graph import Value, require

ELEMENTWISE = [arithmetic.binary, arithmetic.smooth, arithmetic.unary, arithmetic.where]


def body_of(g, *inputs, recipes):
    require(g.depth < 2)
    body, inputs = g.subgraph(*inputs)
    body.grow(recipes, g.randint(1, 3))
    return body, inputs


def latest_like(body, x, same_shape=True):
    alike = [y for y in body.pool if (y.dtype, y.rank) == (x.dtype, x.rank)]
    return [y for y in alike if y.shape == x.shape or not same_shape][-1]


def if_(g):
    x, same_shape = g.pick(), g.flip(0.7)
    condition = g.fresh([], bool) if g.flip() else g.add("Less", shapes.some_size(g), [3])
    bodies = [body_of(g, recipes=ALL_RECIPES)[0] for _ in range(2)]
    then, otherwise = (body.as_attribute([], [latest_like(body, x, same_shape)]) for body in bodies)
    g.add("If", condition, then_branch=then, else_branch=otherwise, rounds=True)


def loop(g):
    x, collects = g.pick("fi"), g.flip()
    trips = g.fresh([], "int64", int(collects), 4)
    recipes = ELEMENTWISE + [arithmetic.cumulative, arithmetic.softmax, arithmetic.reduce, loop]
    body, (step, going, state) = body_of(g, g.constant(0), g.constant(True), x, recipes=recipes)
    after = latest_like(body, state)
    if x.rank and not collects and g.flip(0.2):
        after = body.add("Concat", state, x, axis=0)
    goes_on = body.add("Less", step, body.fresh([], "int64", 0, 3)) if g.flip() else going
    graph = body.as_attribute([step, going, state], [goes_on, after] + [g.choice([state, after, step])] * collects)
    g.add("Loop", trips, True, x, body=graph, outputs=1 + collects, rounds=True)


def scan(g):
    x = g.pick("fi", range(1, 4))
    require(g.opset >= 9 and all(array.size for array in x.runs))
    axis = g.randrange(x.rank)
    row = Value("", [array.take([0], axis).squeeze(axis) for array in x.runs])
    start = g.fresh(row.shape, x.dtype)
    body, (state, row) = body_of(g, start, row, recipes=ELEMENTWISE)
    after = body.add(g.choice(["Add", "Max"]), state, latest_like(body, row))
    g.add(
        "Scan",
        start,
        x,
        body=body.as_attribute([state, row], [after, g.choice([state, after])]),
        num_scan_inputs=1,
        scan_input_axes=[axis],
        scan_input_directions=[g.randint(0, 1)],
        scan_output_axes=[g.randrange(x.rank)],
        scan_output_directions=[g.randint(0, 1)],
        outputs=2,
        rounds=True,
    )


ALL_RECIPES = [*arithmetic.RECIPES, *shapes.RECIPES, *layers.RECIPES, if_, loop, scan]
