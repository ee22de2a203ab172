"""The shared library exports its API and no more, and cannot print, exit or call libm's exp."""

import os
import re
import shlex

from harness import BUILD, ROOT, SANITIZE, Case, main

HEADERS = sorted((ROOT / "include/lockstep").glob("*.h"))
# assert() is allowed, for the library's own invariants.
PRINTS_OR_EXITS = (
    r"_?_?(exit|Exit|quick_exit|abort|v?errx?|v?warnx?|error|perror|stdout|stderr"
    r"|v?[fd]?printf(_chk)?|puts|putchar)"
)
# Their last bits differ between C libraries and CPUs.
INEXACT = r"_?_?(exp|exp2|exp10|expm1|log|log2|log10|log1p|pow|tanh|erfc?|sin|cos)[fl]?(_finite)?"


class Library(Case):
    def symbols(self, which):
        listing = self.lockstep("-D", which, [BUILD / "liblockstep.so"], program=["nm"]).stdout
        return {line.split()[-1].split("@")[0] for line in listing.splitlines()}

    def test_exports_are_the_public_functions(self):
        text = "".join(header.read_text() for header in HEADERS)
        declared = set(re.findall(r"^LS_API\b[^;(]*?(\w+)\(", text, re.MULTILINE))
        self.assertIn("ls_version", declared)
        exported = self.symbols("--defined-only")
        if SANITIZE:
            exported = {name for name in exported if not name.startswith("_")}
        self.assertEqual(exported, declared)

    # A sanitizer adds imports of its own.
    if not SANITIZE:

        def test_imports(self):
            imported = self.symbols("--undefined-only")
            self.assertIn("free", imported)
            for banned in (PRINTS_OR_EXITS, INEXACT):
                self.assertEqual([name for name in imported if re.fullmatch(banned, name)], [])

    def test_each_header_compiles_alone(self):
        self.assertTrue(HEADERS)
        for header in HEADERS:
            with self.subTest(header=header.name):
                self.lockstep(
                    "-std=c11 -pedantic-errors -Wall -Wextra -Werror -fsyntax-only -x c -",
                    ["-I", ROOT / "include"],
                    program=shlex.split(os.environ.get("CC", "cc")),
                    stdin=f"#include <lockstep/{header.name}>\n".encode() * 2,
                )


if __name__ == "__main__":
    main()
