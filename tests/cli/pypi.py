"""Runs Python that needs PyPI's packages, which judge our files as their users' tools will.

scripts/pypi.sh installs them in a venv: the one that $LOCKSTEP_PYPI names, or else build/pypi.
"""

import json
import os
import textwrap
from pathlib import Path

from harness import BUILD

PYTHON = Path(os.environ.get("LOCKSTEP_PYPI") or BUILD / "pypi").absolute() / "bin/python"
# These libraries have no business on the network.
OFFLINE = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]


def require(case):
    """Skips the test if the packages are absent. Call it before any slow preparation."""
    if not PYTHON.exists():
        case.skipTest(f"{PYTHON.parents[1]} is absent; scripts/pypi.sh installs PyPI's packages")


def run(case, snippet, *arguments):
    """Runs the snippet in the test's directory, and gives the JSON that it prints last.

    The arguments are its sys.argv[1:], and json and sys are already imported.
    """
    require(case)
    source = "import json, sys\n" + textwrap.dedent(snippet)
    done = case.lockstep(["-B", "-c", source, *arguments], program=[*OFFLINE, str(PYTHON)])
    return json.loads(done.stdout.splitlines()[-1])
