"""Checks that docs/tutorial.md shows the code of the examples, and what they really print.

    check_tutorial.py FOLDER    where the examples are built

A block belongs to the last example that the page has linked to. Its language says what it must be a part of:

    cpp            the source
    text           the output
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


def is_shown_rightly(language: str, block: str, source: str, output: str) -> bool:
    if language == "cpp":
        return unindented(block) in unindented(source)
    if language == "text":
        return block in output
    if language == "text timings":
        return without_numbers(block) in without_numbers(output)
    return language == "sh"


def main(programs: Path) -> int:
    faults = []
    not_shown = {path.stem for path in ROOT.glob("examples/tutorial_*.cc")}
    name = source = output = ""
    for linked, language, block in LINK_OR_BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if linked:
            name = linked
            source = (ROOT / f"examples/{name}.cc").read_text()
            output = subprocess.check_output([programs / f"example_{name}"], text=True)
        elif is_shown_rightly(language, block, source, output):
            not_shown.discard(name)
        else:
            faults.append(f"The page shows\n\n{block}\nbut {name} has\n\n{source if language == 'cpp' else output}")
    faults += [f"The page shows nothing of {name}." for name in sorted(not_shown)]
    print("\n".join(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
