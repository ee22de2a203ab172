"""Every placement in one process gives the default strategy's bytes."""

import itertools

from harness import BUILD, SMALL, Case, main, make_rows

MODES = ["per-replica", "per-host", "per-host-v2", "broadcast"]
LENGTHS = ["1", "2", "7", "1000", "0.001s", "1h"]


def placements():
    """Every count of replicas with every count of cores, while the other settings take turns."""
    yield {"strategy": "one-device", "device": "/cpu:1"}
    yield {"strategy": "default", "computation_shape": "2,1,2"}
    yield {"device": "/cpu:0,/cpu:1,/cpu:2,/cpu:3", "cores_per_replica": 2, "num_shards": 2}
    for turn, (cores, replicas) in enumerate(itertools.product([1, 2, 4, 8], range(1, 9))):
        yield {
            "strategy": "parameter-server" if turn % 5 == 4 else "mirrored",
            "replicas": replicas,
            "cores_per_replica": cores,
            "threads": 1 + turn % 3,
            "input_mode": MODES[turn % 4] if cores == 1 else MODES[1 + turn % 3],
            "iterations_per_loop": LENGTHS[turn % 6],
            "packed_variables": "false" if turn % 7 < 3 else "true",
        }


def options(placement):
    flags = {"true": "--packed-variables", "false": "--no-packed-variables"}
    return [
        flags[value] if name == "packed_variables" else f"--{name.replace('_', '-')}={value}"
        for name, value in placement.items()
    ]


def pairs(placement):
    return [f"{name}={value}" for name, value in placement.items()]


class Strategies(Case):
    def test_the_dnn(self):
        data = self.write("in.csv", make_rows(333, "multiclass"))
        job = f"{data} --label y --epochs 2 --validation 0.2 {SMALL} --hidden-units 130,40"
        self.train("default", job, "--strategy default")
        for i, placement in enumerate(placements()):
            with self.subTest(placement):
                self.train(f"m{i}", job, options(placement))
                self.assert_same_checkpoint(f"m{i}", "default")

    def test_the_two_tower_example(self):
        program = (str(BUILD / "two_tower"),)
        whole = self.lockstep("whole", program=program).stdout
        self.assertGreater(float(whole.splitlines()[1].removeprefix("auc ")), 0.95)
        wanted = self.lockstep("default steps=15 strategy=default", program=program).stdout
        for i, placement in enumerate(placements()):
            if i % 2:
                placement["eval_input_mode"] = "sliced"
            with self.subTest(placement):
                got = self.lockstep(f"m{i} steps=15", pairs(placement), program=program).stdout
                self.assertEqual(got, wanted)
                self.assert_same_checkpoint(f"m{i}", "default")
        self.assertEqual(self.lockstep("default replicas=3", program=program).stdout, whole)

    def test_the_custom_loop_example(self):
        program = (str(BUILD / "custom_loop"),)
        wanted = self.lockstep("default", program=program).stdout
        values = dict(line.split(" = ") for line in wanted.splitlines() if " = " in line)
        self.assertAlmostEqual(float(values["kernel[0]"]), 3, places=3)
        self.assertAlmostEqual(float(values["kernel[1]"]), -2, places=3)
        self.assertEqual(values["rows_seen[0]"], str(20 * 1003))
        for i, placement in enumerate(["replicas=3 packed_variables=false", "replicas=8"]):
            self.assertEqual(self.lockstep(f"m{i}", placement, program=program).stdout, wanted)
            self.assertEqual((self.dir / f"m{i}").read_bytes(), (self.dir / "default").read_bytes())
        resumed = self.lockstep("m0 replicas=2", program=program).stdout
        self.assertTrue(wanted.endswith(resumed) and "step" not in resumed)
        self.refused("inspect m0", code=2, says=["variables of a custom loop"])

    def test_few_rows_on_many_replicas(self):
        rows = [[i, i % 3, 2 * i + 1] for i in range(17)]
        for count in [1, 3, 8, 9, 17]:
            data = self.write(f"in{count}.csv", rows[:count], ["a", "b", "y"])
            # Fixed classes, since one row cannot show two.
            job = f"{data} --label y --n-classes 40 --epochs 3 --batch-size 8 --batch-norm"
            report = self.train(f"four{count}", job, "--replicas 4 --no-packed-variables")
            self.assertEqual((report["examples"], report["step"]), (3 * count, 3 * -(-count // 8)))
            self.train(f"one{count}", job, "--replicas 1")
            self.assert_same_checkpoint(f"four{count}", f"one{count}")

    def test_scoring_on_many_replicas(self):
        self.train("m", self.write("in.csv", make_rows(101)), "--label y --epochs 1", SMALL)
        wanted = self.report("evaluate m in.csv")
        self.assertEqual(wanted["examples"], 101)
        for replicas in [2, 3, 7]:
            self.assertEqual(self.report("evaluate m in.csv --replicas", replicas), wanted)
        few = self.write("few.csv", make_rows(101)[:13])
        got = self.predict("m", few, "--replicas 8 --cores-per-replica 2")
        self.assertEqual(got, self.predict("m in.csv")[:13])

    def test_a_bad_placement_is_refused_before_anything_is_made(self):
        job = f"train {self.write('in.csv', make_rows(20))} --label y --model-dir m"
        self.refused(job, "--cores-per-replica 3", code=2, says=["1, 2, 4 or 8"])
        self.refused(job, "--device /npu:0", code=2, says=["unknown device '/npu:0'"])
        self.assertFalse((self.dir / "m").exists())


if __name__ == "__main__":
    main()
