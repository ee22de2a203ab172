"""`python -m lockstep` is the command."""

import os
import sys

from _lockstep_command import STARTER

if __name__ == "__main__":
    # A new process image, as NumPy's threads are running in this one.
    os.execv(STARTER[0], [*STARTER, *sys.argv[1:]])
