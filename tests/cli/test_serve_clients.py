"""Triton's client, Arrow's writers and Prometheus' parser work with `lockstep serve` unchanged."""

import datetime
import json
import random
import textwrap

import pypi
from harness import LOCKSTEP, main
from serving import ServingCase, single

# The snippets have a network of their own, so the server must start in there.
WITH_SERVER = """
import subprocess, urllib.request, urllib.error
subprocess.run("PATH=$PATH:/usr/sbin:/sbin ip link set lo up", shell=True, check=True)
server = subprocess.Popen([sys.argv[1], "serve", "model", "--json"], stdout=subprocess.PIPE)
url = json.loads(server.stdout.readline())["url"]
rows = json.load(open("rows.json"))

def post(body, kind="application/json"):
    request = urllib.request.Request(url + "/v1/models/model:predict", body, {"Content-Type": kind})
    try:
        reply = json.load(urllib.request.urlopen(request))
        return [row["logits"][0] for row in reply["predictions"]]
    except urllib.error.HTTPError as error:
        return json.load(error)["error"]

try:
%s
finally:
    server.terminate()
    assert server.wait() == 0
"""


class Clients(ServingCase):
    def setUp(self):
        super().setUp()
        pypi.require(self)

    def run_client(self, snippet):
        (self.dir / "rows.json").write_text(json.dumps(self.rows))
        body = textwrap.indent(textwrap.dedent(snippet), "    ")
        return pypi.run(self, WITH_SERVER % body, LOCKSTEP[0])

    def test_tritonclient(self):
        wanted = self.logits(self.export())
        seen = self.run_client("""
            import numpy as np, tritonclient.http as triton
            client = triton.InferenceServerClient("127.0.0.1:8501")
            assert client.is_server_live() and client.is_server_ready()
            assert client.is_model_ready("model", "1") and not client.is_model_ready("other")
            assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
            metadata = client.get_model_metadata("model")

            def inputs(number, **options):
                for each in metadata["inputs"]:
                    kind = "BYTES" if each["datatype"] == "BYTES" else number
                    cells = [[row[each["name"]]] for row in rows]
                    values = np.array(cells, triton.triton_to_np_dtype(kind))
                    tensor = triton.InferInput(each["name"], values.shape, kind)
                    yield tensor.set_data_from_numpy(values, **options)

            seen = {"logits": []}
            for number in ("FP64", "FP32"):
                whole = client.infer("model", list(inputs(number)), request_id="7")
                asked = [triton.InferRequestedOutput("logits", binary_data=False)]
                asked += [triton.InferRequestedOutput("classes")]
                part = client.infer("model", list(inputs(number, binary_data=False)), outputs=asked)
                seen["logits"] += [each.as_numpy("logits")[:, 0].tolist() for each in (whole, part)]
            assert whole.get_response()["id"] == "7" and part.as_numpy("probabilities") is None
            for each in metadata["outputs"]:
                assert list(whole.as_numpy(each["name"]).shape) == [len(rows), each["shape"][1]]
            seen["classes"] = [name.decode() for name in part.as_numpy("classes")[:, 0]]
            try:
                client.infer("model", list(inputs("FP64"))[1:])
            except triton.InferenceServerException as error:
                seen["error"] = [error.status(), error.message()]
            print(json.dumps(seen))
        """)
        self.assertEqual(seen["logits"], [wanted] * 4)
        self.assertEqual(
            seen["classes"], [row["prediction"] for row in self.predict("model new.csv")]
        )
        self.assertEqual(seen["error"][0], "400")
        self.assertIn("'colour'", seen["error"][1])

    def test_arrow(self):
        draw, start = random.Random(1), datetime.datetime(1969, 12, 1)
        self.rows = [
            {
                "x": None if i % 9 == 0 else round(draw.gauss(0, 1), 3),
                "n": draw.randrange(-99, 99),
                "id": 2**63 + draw.randrange(4),
                "flag": draw.random() < 0.5,
                "word": draw.choice(["é", "a word of over twelve bytes", None]),
                "tags": draw.sample(["a", "b", "c"], draw.randrange(3)),
                "day": str((start + datetime.timedelta(draw.randrange(99))).date()),
                "at": (start + datetime.timedelta(milliseconds=draw.randrange(10**10))).isoformat(
                    timespec="milliseconds"
                ),
                "other": {"a": [1], "b": "c"},
                "y": draw.choice(["no", "yes"]),
            }
            for i in range(150)
        ]
        (self.dir / "rows.json").write_text(json.dumps(self.rows))
        self.export(
            "model.safetensors", "--categorical id --ignore other.a,other.b", data="rows.json"
        )
        *scores, compressed, halves, cut, cut_file = self.run_client("""
            import io, polars, pyarrow as pa
            types = {"x": pa.float32(), "n": pa.int8(), "day": pa.date32()}
            types |= {"at": pa.timestamp("ms")}

            def column(name):
                made = pa.array([row[name] for row in rows], pa.uint64() if name == "id" else None)
                return made.cast(types.get(name, made.type))

            table = pa.table({name: column(name) for name in reversed(rows[0])})
            place = table.column_names.index

            def packed(table, writer=pa.ipc.new_stream, **options):
                sink, options = io.BytesIO(), pa.ipc.IpcWriteOptions(**options)
                with writer(sink, table.schema, options=options) as stream:
                    stream.write_table(table, max_chunksize=64)
                return sink.getvalue()

            words = polars.from_arrow(table).cast({"word": polars.Categorical})
            bodies = [
                packed(table),
                packed(table, pa.ipc.new_file),
                packed(table.set_column(place("word"), "word", table["word"].dictionary_encode())),
                polars.from_arrow(table).write_ipc_stream(None).getvalue(),
                words.write_ipc(None).getvalue(),
                packed(table, compression="zstd"),
                packed(table.set_column(place("x"), "x", table["x"].cast(pa.float16()))),
                packed(table)[:-99],
                packed(table, pa.ipc.new_file)[:-1],
            ]
            kind = "application/vnd.apache.arrow.stream"
            print(json.dumps([post(body, kind) for body in bodies]))
        """)
        self.assertEqual(
            [list(map(single, each)) for each in scores], [self.logits(data="rows.json")] * 5
        )
        self.assertIn("without compression", compressed)
        self.assertIn("row 1 (from 0), column 'x'", halves)
        self.assertIn("not a whole Arrow", cut)
        self.assertIn("not a whole Arrow", cut_file)

    def test_prometheus_reads_the_latencies_and_the_drift(self):
        name = 'a "b"\\c'
        lines = [[i % 50, "pq"[i % 2], "yes" if i % 3 else "no"] for i in range(200)]
        self.export(data=self.write("odd.csv", lines, ["x", name, "y"]))
        self.rows = [{"x": 7, name: "p"}, {"x": 900, name: "new"}, {"x": None, name: "newer"}]
        samples = self.run_client("""
            from prometheus_client.parser import text_string_to_metric_families as parse
            for each in [*rows, {}]:
                post(json.dumps({"instances": [each]}).encode())
            families = parse(urllib.request.urlopen(url + "/metrics").read().decode())
            samples = [[f.type, s.name, s.labels, s.value] for f in families for s in f.samples]
            print(json.dumps(samples))
        """)
        self.assertEqual({kind for kind, *_ in samples}, {"histogram", "counter", "gauge"})

        def values(metric, **labels):
            return [
                v for _, n, own, v in samples if n == f"lockstep_{metric}" and own == own | labels
            ]

        buckets = values(
            "request_duration_seconds_bucket", model="model", route="predict", code="200"
        )
        self.assertEqual((buckets, buckets[-1]), (sorted(buckets), 3))
        self.assertEqual(values("request_duration_seconds_count", code="400"), [1])
        self.assertEqual(values("rows_total", version="1"), [3])
        self.assertEqual(values("column_unseen_total", column=name), [2])
        for metric, count in [("values", 2), ("missing", 1), ("out_of_range", 1), ("unseen", 0)]:
            self.assertEqual(values(f"column_{metric}_total", column="x"), [count])


if __name__ == "__main__":
    main()
