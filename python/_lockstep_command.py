"""The command `lockstep`, as pip installs it.

Its code is in lockstep._core and runs inside Python, where alone DuckDB's module loads. This file
is outside the package because importing that imports NumPy, which takes long and starts threads.
"""

import os
import sys

# What starts the command in a new process, as for each task of `lockstep launch`.
STARTER = (sys.executable, __file__)


def main() -> None:
    # An empty stand-in for the package, through which its modules import without __init__.py.
    package = sys.modules["lockstep"] = type(sys)("lockstep")
    package.__path__ = [os.path.join(os.path.dirname(__file__), "lockstep")]
    from lockstep._core import become_command
    from lockstep._extras import find_extras

    find_extras()
    become_command(tuple(map(os.fsencode, STARTER)), tuple(map(os.fsencode, sys.argv[1:])))


if __name__ == "__main__":
    main()
