"""--help, the man page and completion all have every option, and the checklist holds."""

import json
import re

from harness import ROOT, Case, main, make_rows


class Manuals(Case):
    def options(self, command):
        text = self.lockstep(command, "--help-all").stdout
        return re.findall(r"^  --(?:\[no-\])?([a-z0-9-]+)", text, re.MULTILINE)

    def commands(self):
        return re.findall(r"^  (\w+) ", self.lockstep("--help").stdout, re.MULTILINE)

    def test_help_has_every_group_of_settings(self):
        source = (ROOT / "src/job/table.c").read_text()
        settings = re.findall(r'^    \{"(\w+)", "(\w+)"', source, re.MULTILINE)
        shown = {name for command in self.commands() for name in self.options(command)}
        groups = {group for name, group in settings if name.replace("_", "-") in shown}
        self.assertIn("model", groups)
        self.assertEqual(groups, {group for _, group in settings})

    def test_help_for_train_is_short(self):
        text = self.lockstep("train --help").stdout
        shown = re.findall(r"^  --([a-z0-9-]+)", text, re.MULTILINE)
        self.assertEqual(len(shown), 12)
        self.assertLess(set(shown), set(self.options("train")))
        self.assertLess(text.index("\n  lockstep train "), text.index("\n  --label "))
        self.assertIn("--help-all", text)

    def defaults(self):
        """What help says of each default, by the key of a job file."""
        text = re.sub(r"\s*\n {10,}", " ", self.lockstep("train --help-all").stdout)
        found = re.findall(
            r"^  --(?:\[no-\])?([a-z0-9-]+) .*\(default:? (.*)\)$", text, re.MULTILINE
        )
        return {name.replace("-", "_"): words for name, words in found}

    def test_help_states_the_defaults_that_a_run_uses(self):
        defaults = self.defaults()
        self.write("rows.csv", make_rows(300))
        optimizers = ["sgd", "momentum", "adagrad", "adam", "rmsprop", "ftrl"]
        runs = [{}, {"model": "linear"}, {"model": "wide-deep"}, {"schedule": "exponential"}]
        runs += [{"optimizer": name} for name in optimizers] + [{"learning_rate": 0.01}]
        compared = set()
        for number, given in enumerate(runs):
            given |= {"label": "y", "epochs": 1} if given else {"label": "y"}
            options = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
            self.lockstep(f"train rows.csv --model-dir m{number}", options)
            job = json.loads((self.dir / f"m{number}/job.json").read_text())
            for key in (job.keys() & defaults.keys()) - given.keys() - {"model"}:
                value, words = job[key], defaults[key]
                if key == "weight_decay" and job["optimizer"] == "adamw" and value != 0.004:
                    self.assertIn("24 epochs", words)
                    self.assertAlmostEqual(value * job["learning_rate"] * 24 * 32, 1)
                    continue
                spelled = {"True": "on", "1e-07": "1e-7"}.get(str(value), str(value))
                spelled = re.sub(r"[][ ]|\.0$", "", spelled)
                with self.subTest(key=key, given=given):
                    self.assertIn(spelled, re.split(r"[;,]? ", words))
                compared.add(key)
        sized = {"hidden_units", "ensemble", "batch_size", "dropout", "weight_decay"}
        self.assertLess(sized | {"learning_rate", "patience", "beta_1", "seed"}, compared)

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
