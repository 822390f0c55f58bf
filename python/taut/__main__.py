"""The `taut` program, which lies in this package."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "taut")
    os.execv(program, ["taut", *sys.argv[1:]])


if __name__ == "__main__":
    main()
