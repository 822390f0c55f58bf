"""Damages a model: its bytes, or the fields of its messages."""

import onnx

ODD_INTEGERS = [0, 1, -1, 2, -2, 3, 7, 64, 1000, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
ODD_FLOATS = [0.0, -1.0, 1e-30, 1e30, float("inf"), float("nan")]
OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})


def fields_in(message):
    """Each field that is set, at any depth, with the message that holds it."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from fields_in(inner)


def with_damaged_bytes(g, contents):
    start = g.randrange(len(contents) + 1)
    removed, inserted = g.choice([(1, 1), (1, 1), (8, 8), (g.randint(1, 9), 0), (0, 2), (len(contents), 0)])
    return contents[:start] + g.randbytes(inserted) + contents[start + removed :]


def odd_value(g, field, old, names):
    if field.name == "op_type":
        return g.choice(OPERATORS)
    if field.name == "raw_data" and len(old) >= 8 and g.flip(0.8):  # Most likely a shape or an axis.
        start = g.randrange(len(old) // 8) * 8
        return old[:start] + g.choice(ODD_INTEGERS).to_bytes(8, "little", signed=True) + old[start + 8 :]
    if isinstance(old, bytes):
        return with_damaged_bytes(g, old)
    if isinstance(old, str):
        return g.choice(names)
    return g.choice(ODD_FLOATS if isinstance(old, float) else [*ODD_INTEGERS, old + 1, old - 1, g.randrange(30)])


def damage_field(g, model):
    fields = list(fields_in(model))
    names = ["", *(name for node in model.graph.node for name in [*node.input, *node.output])]
    kind = g.choice(sorted({field.full_name for _, field in fields}) + ["onnx.NodeProto.input"] * 3)
    message, field = g.choice([pair for pair in fields if pair[1].full_name == kind] or fields)
    old = getattr(message, field.name)
    if not field.is_repeated:
        if field.message_type or g.flip(0.1):
            message.ClearField(field.name)
        else:
            setattr(message, field.name, odd_value(g, field, old, names))
        return
    k = g.randrange(len(old))
    if not field.message_type and g.flip(0.7):
        old[k] = odd_value(g, field, old[k], names)
    elif g.flip():
        del old[k]
    else:
        old.append(old[k])


def damaged(g, model):
    """The bytes of the model, after a few changes that the random generator `g` draws."""
    if g.flip(0.15):
        return with_damaged_bytes(g, model.SerializeToString())
    for _ in range(g.choice([1, 1, 2, 3])):
        try:
            damage_field(g, model)
        except ValueError:  # The number does not fit the field.
            pass
    return model.SerializeToString()
