"""Exported safetensors files: they score as the checkpoint does, and damage is refused."""

import ctypes
import json
import shutil
import struct

import pypi
from harness import BUILD, HEADER, SMALL, Case, main, make_rows

JOB = f"rows.csv --label y {SMALL} --epochs 2 --average-weights"
DIGITS_AT = 8 + len('{"__metadata__":{"lockstep_checksum":"')


class Hash(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


def split(content):
    (length,) = struct.unpack_from("<Q", content)
    return json.loads(content[8 : 8 + length]), content[8 + length :]


def seal(header, tensors):
    """A file with this header and a checksum that matches, as a faulty converter might write."""
    text = json.dumps(header, separators=(",", ":")).encode()
    content = struct.pack("<Q", len(text)) + text + tensors
    covered = content[:8] + content[DIGITS_AT + 32 :]
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    xxh3.restype = Hash
    digest = xxh3(covered, ctypes.c_size_t(len(covered)))
    return content[:DIGITS_AT] + b"%016x%016x" % (digest.high, digest.low) + covered[8:]


class Export(Case):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(300))
        self.trained = self.train("model", JOB)
        self.exported = self.report("export model --output out.safetensors")
        self.content = (self.dir / "out.safetensors").read_bytes()

    def test_it_stands_in_for_the_model_directory(self):
        def answers(model):
            described = self.report("inspect", model)
            return (
                self.lockstep("predict", model, "rows.csv --logits").stdout,
                self.report("evaluate", model, "rows.csv"),
                [described[key] for key in ("step", "weights_digest", "columns", "variables")],
            )

        expected = {"format": "safetensors", "step": self.trained["step"], "warnings": []}
        self.assertEqual(self.exported, expected)
        before = answers("model")
        shutil.rmtree(self.dir / "model")
        self.assertEqual(answers("out.safetensors"), before)
        self.lockstep("export out.safetensors --output again.bin")
        self.assertEqual((self.dir / "again.bin").read_bytes(), self.content)
        self.assertEqual(answers("again.bin"), before)

    def test_the_safetensors_package_opens_checkpoints_and_exports(self):
        snippet = """
            from safetensors import safe_open
            files = [safe_open(name, "numpy") for name in sys.argv[1:]]
            print(json.dumps([
                [f.metadata(), {name: f.get_tensor(name).tolist() for name in f.keys()}]
                for f in files
            ]))
        """
        (_, saved), (metadata, served) = pypi.run(
            self, snippet, self.newest("model"), "out.safetensors"
        )
        self.assertEqual(metadata["lockstep_format"], "3")
        names = [each["name"] for each in self.report("inspect model")["variables"]]
        self.assertEqual(sorted(served), sorted(names))
        self.assertNotEqual(saved["dnn/logits/kernel/average"], saved["dnn/logits/kernel"])
        for name in names:
            self.assertEqual(served[name], saved.get(f"{name}/average", saved[name]), name)

    def test_any_cut_or_change_is_refused(self):
        for content in (self.content, self.newest("model").read_bytes()):
            size, tensors_at = len(content), len(content) - len(split(content)[1])
            places = [0, 3, 7, 12, DIGITS_AT, DIGITS_AT + 40, tensors_at // 2, tensors_at, size - 1]
            changed = [content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :] for at in places]
            for bad in [*changed, *(content[:at] for at in places), content + b"\0"]:
                (self.dir / "bad.safetensors").write_bytes(bad)
                self.refused("predict bad.safetensors rows.csv", code=1, says=["is damaged"])

    def test_sizes_are_checked_even_if_the_checksum_matches(self):
        def attempt(change, code=1, says="is damaged"):
            header, tensors = split(self.content)
            description = json.loads(header["__metadata__"]["lockstep"])
            change(header, description)
            header["__metadata__"]["lockstep"] = json.dumps(description)
            (self.dir / "bad.safetensors").write_bytes(seal(header, tensors))
            message = self.lockstep("inspect bad.safetensors", code=code).stderr
            self.assertIn(says, message)
            self.assertNotIn("checksum", message)

        bias = "dnn/logits/bias"
        attempt(lambda *_: None, code=0, says="")
        attempt(lambda header, _: header[bias].update(shape=[2**40]))
        attempt(lambda header, _: header[bias].update(data_offsets=[0, 4]), says="do not add up")
        attempt(lambda _, model: model["settings"].update(hidden_units=[60000, 60000]))
        attempt(lambda header, _: header["__metadata__"].update(lockstep_format="4"), says="newer")

    def test_it_overwrites_only_an_export(self):
        before = self.files("model")
        (self.dir / "link").symlink_to(self.newest("model"))
        shutil.copy(self.newest("model"), self.dir / "copy.safetensors")
        for output, says in {
            self.newest("model"): "checkpoint",
            "model/checkpoint-000999999.safetensors": "checkpoint",
            "link": "checkpoint",
            "copy.safetensors": "would overwrite a checkpoint",
            "model": "not a plain file",
        }.items():
            self.refused("export model --output", [output], code=2, says=[says])
        self.refused("export model --format onnx --output out.safetensors", code=2, says=["ONNX"])
        self.assertEqual(self.files("model"), before)
        self.lockstep("export model --output out.safetensors")
        self.assertEqual((self.dir / "out.safetensors").read_bytes(), self.content)

    def test_the_serving_example(self):
        wanted = self.predict("model rows.csv")[0]
        row = zip(HEADER, make_rows(1)[0], strict=True)
        lines = "x1=1\n" + "\t".join(f"{name}={value}" for name, value in row) + "\n"
        done = self.lockstep("out.safetensors", program=[BUILD / "serve"], stdin=lines.encode())
        refusal, answer = done.stdout.splitlines()
        self.assertIn("error: the data has no column", refusal)
        self.assertEqual(answer.split("\t"), list(wanted.values()))

    def test_mistakes(self):
        self.refused("export model", code=2, says=["--output"])
        self.refused("export model --output x --format onxx", code=2, says=["onxx", "onnx"])
        self.refused("export model --output absent/x", code=1, says=["cannot write absent/x"])
        self.refused("export absent --output x", code=1, says=["absent"])
        left = {path.name for path in self.dir.iterdir()}
        self.assertEqual(left, {"model", "out.safetensors", "rows.csv"})


if __name__ == "__main__":
    main()
