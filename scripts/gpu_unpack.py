"""The __main__.py of gpu-check.pyz: unpacks the archive for this machine, and runs the check."""

import os
import runpy
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def unpack(root: Path) -> None:
    with zipfile.ZipFile(sys.argv[0]) as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, root), entry.external_attr >> 16 & 0o777)


def glibc_release(text: str | None) -> list[int]:
    return [int(part) for part in (text or "glibc 0").split()[1].split(".")[:2]]


def link_programs(root: Path) -> None:
    """Points them at the archive's libraries. LD_LIBRARY_PATH would reach Python and ptxas too.

    The newer of the two glibcs is used, since it serves both our libraries and this machine's.
    """
    glibc = root / "glibc"
    loader = glibc / "ld-linux-x86-64.so.2"
    edits: list[list[str | Path]] = [["--force-rpath", "--set-rpath", root / "lib"]]
    packed = glibc_release((glibc / "version.txt").read_text())
    if glibc_release(os.confstr("CS_GNU_LIBC_VERSION")) < packed:
        edits = [["--force-rpath", "--set-rpath", f"{root / 'lib'}:{glibc}"]]
        edits += [["--set-interpreter", loader]]
        # Loaded first, or a plugin with a search path of its own could bring in this machine's.
        edits += [["--add-needed", f"lib{name}"] for name in ("dl.so.2", "pthread.so.0", "rt.so.1")]
    programs = [p for p in root.glob("build/**/*") if p.is_file() and p.suffix != ".so"]
    patchelf: list[str | Path] = [loader, "--library-path", glibc, glibc / "patchelf"]
    for edit in edits:
        subprocess.run([*patchelf, *edit, *programs], check=True)


def main() -> None:
    if sys.hexversion < 0x030B0000:
        sys.exit("This needs Python 3.11 or later.")
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        root = Path(folder).resolve()
        unpack(root)
        link_programs(root)
        sys.path[0] = str(root / "bench")
        runpy.run_path(str(root / "bench/gpu_check.py"), run_name="__main__")


if __name__ == "__main__":
    main()
