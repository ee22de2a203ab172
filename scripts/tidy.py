"""usage: tidy.py BUILD_DIR JOBS

Runs clang-tidy in parallel on each source file of a configured build, once.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def one_command_each(build: Path) -> dict[str, dict[str, str]]:
    """The kernels are compiled for each instruction set. This keeps a vector variant of them."""
    commands = json.loads((build / "compile_commands.json").read_text())
    commands.sort(key=lambda entry: "LS_SIMD_SCALAR" not in entry["command"])
    generated = build.resolve() / "generated"
    return {each["file"]: each for each in commands if Path(each["file"]).parent != generated}


def main(build: Path, jobs: int) -> int:
    commands = one_command_each(build)
    database = build / "once"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    def check(source: str) -> subprocess.CompletedProcess[str]:
        command = ["clang-tidy", "--quiet", "-p", str(database), source]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    failures = 0
    shown: set[str] = set()  # a header's findings come again with each file that includes it
    with ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(check, sorted(commands)):
            if result.returncode != 0:
                output = result.stdout or result.stderr
                if output not in shown:
                    print(output, end="", flush=True)
                shown.add(output)
                failures += 1
    print(f"clang-tidy: findings in {failures} of {len(commands)} files")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
