"""Checks that docs/tutorial.md shows the code of the examples, and what they really print.

    check_tutorial.py FOLDER      those in C++, which are built there
    check_tutorial.py --python    those in Python

A block belongs to the last example that the page has linked to. Its language says what it must be a part of:

    cpp, python    the source
    text           the output, with any line of the example in place of one that it quotes
    text timings   the output, with any numbers in place of its own
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LINK_OR_BLOCK = re.compile(r"\(\.\./examples/(tutorial_\w+)\.cc\)|^```([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def unindented(text: str) -> str:
    return re.sub(r"^ +", "", text, flags=re.MULTILINE)


def without_numbers(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def without_places(text: str) -> str:
    return re.sub(r"\S+\.(cc|py):\d+", "", text)


def is_shown_rightly(language: str, block: str, source: str, output: str) -> bool:
    if language in ("cpp", "python"):
        return unindented(block) in unindented(source)
    if language == "text":
        return without_places(block) in without_places(output)
    if language == "text timings":
        return without_numbers(block) in without_numbers(output)
    return language == "sh"


def main(programs: str) -> int:
    own, other, suffix = ("python", "cpp", "py") if programs == "--python" else ("cpp", "python", "cc")
    faults = []
    not_shown = {path.stem for path in ROOT.glob("examples/tutorial_*.cc")}
    name = source = output = ""
    for linked, language, block in LINK_OR_BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if linked:
            name = linked
            path = ROOT / f"examples/{name}.{suffix}"
            source = path.read_text()
            command = [sys.executable, str(path)] if own == "python" else [f"{programs}/example_{name}"]
            output = subprocess.check_output(command, text=True)
        elif language == other:
            continue
        elif is_shown_rightly(language, block, source, output):
            not_shown -= {name} if language == own else set()
        else:
            faults.append(f"The page shows\n\n{block}\nbut {name} has\n\n{source if language == own else output}")
    faults += [f"The page shows nothing of {name}." for name in sorted(not_shown)]
    print("\n".join(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
