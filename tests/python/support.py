"""What the tests of the Python package share. Import it before anything that they test with."""

import os
import sys
import warnings

import harness
import pypi


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


if not (harness.BUILD / "python/lockstep/_core.abi3.so").exists():
    skip("the Python package is not built; it needs python3-dev")


def use_pypi():
    """Starts the script again in the environment of PyPI's packages, with no network."""
    if not pypi.PYTHON.exists():
        skip(f"{pypi.PYTHON.parents[1]} is absent; scripts/pypi.sh installs PyPI's packages")
    if sys.prefix != str(pypi.PYTHON.parents[1]):
        loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", [*pypi.OFFLINE, *loopback, pypi.PYTHON, "-B", *sys.argv])


QUICK = {"hidden_units": [8], "ensemble": 1, "epochs": 2}
QUICK_ARGUMENTS = "--hidden-units 8 --ensemble 1 --epochs 2"


def records(count=400, task="binary", seed=1):
    rows = harness.make_rows(count, task, seed)
    return [dict(zip(harness.HEADER, row, strict=True)) for row in rows]


def split(rows):
    return [{k: v for k, v in row.items() if k != "y"} for row in rows], [row["y"] for row in rows]


class Case(harness.Case):
    """It runs in its own directory, and any warning of lockstep's that it does not expect fails."""

    def setUp(self):
        import lockstep

        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.dir)
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", lockstep.LockstepWarning)
        warnings.filterwarnings("ignore", ".*too few to rely on")

    def write_records(self, name, rows):
        return self.write(name, [list(row.values()) for row in rows], list(rows[0]))

    def digest_of_command(self, *arguments):
        return self.train("reference", "--overwrite --label y", *arguments)["weights_digest"]

    def raises(self, kind, text, call, *arguments, **keywords):
        with self.assertRaises(kind) as caught:
            call(*arguments, **keywords)
        self.assertIn(text, str(caught.exception))
        return caught.exception
