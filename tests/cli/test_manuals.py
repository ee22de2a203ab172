"""--help, the man page and completion all have every option, and the checklist holds."""

import re

from harness import ROOT, Case, main


class Manuals(Case):
    def options(self, command):
        text = self.lockstep(command, "--help").stdout
        return re.findall(r"^  --(?:\[no-\])?([a-z0-9-]+)", text, re.MULTILINE)

    def commands(self):
        return re.findall(r"^  (\w+) ", self.lockstep("--help").stdout, re.MULTILINE)

    def test_help_has_every_group_of_settings(self):
        source = "".join(path.read_text() for path in ROOT.glob("src/settings/table/*.c"))
        settings = re.findall(r'^    \{"(\w+)", "(\w+)"', source, re.MULTILINE)
        shown = {name for command in self.commands() for name in self.options(command)}
        groups = {group for name, group in settings if name.replace("_", "-") in shown}
        self.assertIn("model", groups)
        self.assertEqual(groups, {group for _, group in settings})

    def test_the_man_page(self):
        page = self.lockstep("--man-page").stdout.encode()
        done = self.lockstep("-man -ww -Tascii -P-cbou", program=["groff"], stdin=page)
        self.assertEqual(done.stderr, "")
        self.assertIn("\nEXIT STATUS\n", done.stdout)
        for command in self.commands():
            section = done.stdout.split(f"\nlockstep {command}\n")[1].split("\nlockstep ")[0]
            listed = re.findall(r"^ {7}--(?:\[no-\])?([a-z0-9-]+)", section, re.MULTILINE)
            self.assertEqual(listed, self.options(command))

    def complete(self, *typed):
        script = self.lockstep("--bash-completion").stdout
        script += 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))\n'
        script += '_lockstep lockstep "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
        done = self.lockstep(["-c", script, "bash", "lockstep", *typed], program=["bash"])
        return done.stdout.split()

    def test_completion(self):
        self.assertEqual(self.complete(""), self.commands())
        self.assertEqual(self.complete("e"), ["evaluate", "export"])
        self.assertEqual(self.complete("train", "--no-sh"), ["--no-shuffle"])
        self.assertEqual(self.complete("train", "--activation", "g"), ["gelu"])
        self.assertEqual(self.complete("train", "--model-dir", ""), [])
        self.assertEqual(self.complete("--v"), ["--version"])
        self.assertEqual(self.complete("bench", "ce"), ["census"])
        self.assertEqual(self.complete("train", "--no-he"), ["--no-header"])
        self.assertEqual(self.complete("train", "--precision", "=", "b"), ["bf16"])
        self.assertEqual(self.complete("launch", "--", "t"), ["train"])
        self.assertEqual(self.complete("launch", "--", "train", "--no-sh"), ["--no-shuffle"])
        names = [f"--{name}" for name in self.options("export")]
        self.assertEqual([n for n in self.complete("export", "--") if n in names], names)

    def test_the_checklist_names_tests_that_exist(self):
        named = re.findall(r"`(\S+)`: `(\w+)`", (ROOT / "tests/README.md").read_text())
        self.assertGreater(len(named), 25)
        for path, name in named:
            self.assertRegex((ROOT / "tests" / path).read_text(), rf"\b{name}\b")


if __name__ == "__main__":
    main()
