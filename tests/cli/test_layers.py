"""Includes follow the order of src/layers.txt, and no directory grows too large to take in."""

import os
import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_FILES = 40


def problems(root: Path) -> list[str]:
    src = root / "src"
    lines = (src / "layers.txt").read_text().splitlines()
    layers = [line.split()[0] for line in lines if line and not line.startswith("#")]

    def layer_of(path: Path) -> str | None:
        return next((str(up) for up in path.relative_to(src).parents if str(up) in layers), None)

    found = [f"the layer {name} is no directory" for name in layers if not (src / name).is_dir()]
    for path in sorted(src.rglob("*.[ch]")):
        name, layer = path.relative_to(root), layer_of(path)
        if layer is None:
            found.append(f"{name} is in no layer")
            continue
        for header in re.findall(r'^\s*#\s*include ["<](.+?)[">]', path.read_text(), re.MULTILINE):
            for start in (path.parent, src):
                target = Path(os.path.normpath(start / header))
                other = layer_of(target) if target.is_file() and src in target.parents else None
                if other and layers.index(other) > layers.index(layer):
                    found.append(f"{name} includes {header}, but {other} is above {layer}")
                    break
    files = (path for top in (src, root / "cli") for path in top.rglob("*") if path.is_file())
    for directory, count in sorted(Counter(path.parent for path in files).items()):
        if count > MOST_FILES:
            found.append(f"{directory.relative_to(root)} has {count} files")
    return found


class Layers(unittest.TestCase):
    def test_the_tree_is_in_order(self):
        self.assertEqual(problems(ROOT), [])

    def test_each_kind_of_disorder_is_found(self):
        files = {
            "src/layers.txt": "# From the bottom up.\nlow one job\nhigh another\ngone a third\n",
            "src/low/inner/a.h": '#include "high/b.h"\n#include "../../high/b.h"\n',
            "src/high/b.h": '#include "low/inner/a.h"\n',
            "src/stray/c.c": "",
            **{f"cli/{number}.c": "" for number in range(MOST_FILES + 1)},
        }
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in files.items():
                path = Path(scratch, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            self.assertEqual(
                problems(Path(scratch)),
                [
                    "the layer gone is no directory",
                    "src/low/inner/a.h includes high/b.h, but high is above low",
                    "src/low/inner/a.h includes ../../high/b.h, but high is above low",
                    "src/stray/c.c is in no layer",
                    "cli has 41 files",
                ],
            )


if __name__ == "__main__":
    unittest.main()
