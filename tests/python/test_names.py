"""Each public name of the C++ headers has a Python one, with a docstring and a stub."""

import ast
import functools
import re
from pathlib import Path

import pytest

import taut

HEADERS = Path(__file__).parents[2] / "include/taut"
IN_C = {"call.h", "runtime.h"}  # They are for hosts of exported kernels, which have no compiler.

# What Python spells in another way.
RESPELLED = {
    "Array.from_dlpack_versioned": "Array.from_dlpack",
    "Array.to_dlpack": "Array.__dlpack__",
    "Array.to_dlpack_versioned": "Array.__dlpack__",
    "Array.wrap": "Array.from_dlpack",
    "Array.wrap_strided": "Array.from_dlpack",
    "Axis.hash": "Axis.__hash__",
    "Tensor.operator()": "Tensor.__getitem__",
    "dtype_of": "DType",
}
OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "mod", "<<": "lshift", ">>": "rshift"}
OPERATORS |= {"&": "and", "&&": "and", "|": "or", "||": "or", "^": "xor", "~": "invert", "!": "invert"}
OPERATORS |= {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge", "()": "call", "[]": "getitem"}
# What only C++ needs: types of parameters, for which Python has numbers, lists and arrays; null handles; and its lines.
ONLY_IN_CPP = {"Name", "Operand", "Shape", "Tensors", "op.Input", "BufferWindow", "Axis.defined"}
ONLY_IN_CPP |= {"Location.column", "Location.function_name", "Location.is_cpp"}


def statements(source):
    """Each public declaration, with the namespaces and classes around it. Bodies and initializers are left out."""
    source = re.sub(r'//.*|^#.*|"[^"\n]*"', "", source, flags=re.MULTILINE)
    scopes, text, parentheses, skipped = [], "", 0, 0  # A scope is a name, its kind, and whether it is public here.
    for token in re.split(r"([{};()]|public:|private:)", source):
        parentheses += (token == "(") - (token == ")")
        if skipped:
            skipped += (token == "{") - (token == "}")
            if skipped or "(" not in text:
                continue
            token = ";"
        if parentheses or token not in ("{", "}", ";", "public:", "private:"):
            text += token
            continue
        opened = token == "{" and re.match(r"\s*(namespace|struct|class|enum class) ([\w:]+)", text)
        if token == "{" and not opened:
            skipped = 1
            continue
        if scopes and all(is_public for _, _, is_public in scopes):
            path = [name for name, _, _ in scopes]
            if opened and opened[1] != "namespace":
                yield path, opened[2]
            elif not opened and not re.fullmatch(r"\s*(struct \w+)?\s*", text):
                yield from ((path, one) for one in (text.split(",") if scopes[-1][1] == "enum class" else [text]))
        if opened:
            scopes.append([opened[2], opened[1], opened[1] != "class"])
        elif token == "}":
            scopes.pop()
        elif token != ";":
            scopes[-1][2] = token == "public:"
        text = ""


def declared(text, owner):
    """The names that a statement declares. A constructor has that of its class, and so has nothing new."""
    text = " ".join(re.sub(r"\[\[\w+]]|template <.*>|^\s*requires.*", "", text, flags=re.MULTILINE).split())
    if operator := re.search(r"operator(\(\)|[^\w\s(]+)\(", text):
        return [] if operator[1] == "=" else [operator[0][:-1]]
    if text.startswith(("using ", "operator ", "constexpr operator ", "~")):
        return []
    while (shorter := re.sub(r"<[^<>]*>", "", text.partition(" =")[0])) != text:
        text = shorter
    names = re.findall(r"(\w+)\(", text)[:1] or re.findall(r"(\w+)\s*(?:,|$)", text)
    return [name for name in names if name != owner]


@functools.cache
def public_names():
    """Dotted names such as "op.ConvOptions.groups", each with its declarations."""
    found = {}
    for header in sorted(HEADERS.glob("*.h")):
        for scopes, text in statements(header.read_text() if header.name not in IN_C else ""):
            path = "::".join(scopes).split("::")
            if path[0] == "taut" and "detail" not in path:
                for name in declared(text, path[-1]):
                    found.setdefault(".".join([*path[1:], name]), []).append(" ".join(text.split()))
    return {
        name: texts for name, texts in found.items() if not any(f"{name}.".startswith(f"{n}.") for n in ONLY_IN_CPP)
    }


def in_python(name):
    return functools.reduce(getattr, RESPELLED.get(name, name).split("."), taut)


def keywords_of(options):
    """Those of the structs inside it too."""
    for name, (text, *_) in public_names().items():
        if name.rpartition(".")[0].split(".")[-1] == options:
            inner = re.match(r"(\w+Options) ", text)
            yield from keywords_of(inner[1]) if inner else [name.rpartition(".")[2]]


def test_the_headers_are_understood():
    samples = ["op.ConvOptions.groups", "Stage.split", "Tail.shift", "Transfer.Level.source_stride", "pattern.any_size"]
    assert set(samples) < public_names().keys()
    assert "Kernel.call" not in public_names()
    assert list(keywords_of("ExplainOptions")) == ["sizes", "work_limit", "operation_limit"]


@pytest.mark.parametrize("name", [name for name in public_names() if "Options" not in name])
def test_a_public_name_has_a_python_one(name):
    scope, _, last = name.rpartition(".")
    if not last.startswith("operator") or name in RESPELLED:
        in_python(name)
        return
    for text in public_names()[name]:
        printed = re.search(r"std::ostream& out, (?:const )?(\w+)", text)
        owner = printed[1] if printed else {"": "Expr", "pattern": "pattern.Pattern"}.get(scope, scope)
        assert ("__repr__" if printed else f"__{OPERATORS[last.removeprefix('operator')]}__") in vars(in_python(owner))


def test_each_field_of_an_options_struct_is_a_keyword():
    takers = {}
    for header in HEADERS.glob("*.h"):
        for scopes, text in statements(header.read_text() if header.name not in IN_C else ""):
            if options := re.search(r"const (\w+Options)& options", text):
                path = "::".join(scopes).split("::")[1:]
                takers[".".join(path + (declared(text, scopes[-1]) or ["__init__"]))] = options[1]
    assert set(takers.values()) == {name.split(".")[-1] for name in public_names() if name.endswith("Options")}
    for name, options in takers.items():
        keywords = re.findall(r"(\w+): ", in_python(name).__doc__.partition("*,")[2])
        assert set(keywords_of(options)) <= set(keywords), name


def test_each_public_function_and_class_has_a_stub_with_a_docstring():
    paths = Path(taut.__file__).parent.glob("_core/*.pyi")
    stubs = [ast.parse(path.read_text()) for path in paths if path.stem != "_parts"]  # That one serves only pickle.
    found = [node for stub in stubs for node in ast.walk(stub) if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
    public = [node for node in found if not node.name.startswith("_")]
    assert {"build", "conv", "Schedule", "to_graph", "rewrite"} < {node.name for node in public}
    assert [node.name for node in public if not ast.get_docstring(node)] == []
