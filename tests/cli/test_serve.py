"""`lockstep serve` gives predict's bits for every form of request, and explains each refusal."""

import csv
import io
import json
import random
import struct

from harness import main
from serving import INFER, INPUTS, PREDICT, ServingCase, as_objects, logits_of, single

CSV = {"Content-Type": "text/csv; charset=utf-8"}


def by_column(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def tensors(columns):
    return [
        {
            "name": name,
            "shape": [len(values), 1],
            "datatype": "BYTES" if isinstance(values[0], str) else "FP64",
            "data": values,
        }
        for name, values in columns.items()
    ]


def inferred_logits(reply):
    return [single(x) for x in next(o for o in reply["outputs"] if o["name"] == "logits")["data"]]


class Scores(ServingCase):
    def test_every_form_gives_the_bits_of_predict(self):
        self.rows[1] |= {"x1": None, "colour": "mauve"}
        self.rows[2] |= {"x2": 1.2345678901234567e-5, "x3": -250, "shop": 'a "b",\né'}
        self.rows[3] |= {"x2": "0.25", "colour": " RED "}
        self.write("new.csv", [row.values() for row in self.rows], INPUTS)
        server, wanted = self.serve(self.export()), self.logits()
        columns = by_column(self.rows)

        reply = server.ask(PREDICT, {"instances": self.rows, "signature_name": "serving_default"})
        self.assertEqual(logits_of(reply), wanted)
        printed = self.predict("model.safetensors new.csv")
        for ours, theirs in zip(reply["predictions"], printed, strict=True):
            self.assertEqual(ours["classes"], [theirs["prediction"]])
            self.assertEqual(ours["all_classes"][ours["class_ids"][0]], theirs["prediction"])
            self.assertEqual(single(ours["probabilities"][1]), single(theirs["probability_yes"]))
        alone = [logits_of(server.ask(PREDICT, {"instances": [row]}))[0] for row in self.rows]
        self.assertEqual(alone, wanted)
        shuffled = [dict(reversed(row.items())) | {"id": {"a": [1]}} for row in self.rows[::2]]
        self.assertEqual(logits_of(server.ask(PREDICT, {"instances": shuffled})), wanted[::2])

        outputs = server.ask(PREDICT, {"inputs": columns})["outputs"]
        self.assertEqual(outputs, by_column(reply["predictions"]))
        self.assertEqual(server.ask(PREDICT, (self.dir / "new.csv").read_bytes(), CSV), reply)
        windows = io.StringIO()
        csv.writer(windows).writerows([INPUTS, *(row.values() for row in self.rows), []])
        self.assertEqual(server.ask(PREDICT, windows.getvalue().encode("utf-8-sig"), CSV), reply)

        columns["x1"][1], columns["x2"][3] = float("nan"), 0.25
        inferred = server.ask(INFER, {"id": 'a"\n', "inputs": tensors(columns)})
        self.assertEqual(inferred_logits(inferred), wanted)
        self.assertEqual((inferred["id"], inferred["model_version"]), ('a"\n', "1"))

        classified = server.ask("/v1/models/model:classify", {"examples": self.rows})["results"]
        pairs = [
            zip(p["all_classes"], p["probabilities"], strict=True) for p in reply["predictions"]
        ]
        self.assertEqual(classified, [list(map(list, each)) for each in pairs])
        regressed = server.ask("/v1/models/model:regress", {"examples": self.rows})["results"]
        self.assertEqual(regressed, [row[1][1] for row in classified])

    def test_a_context_gives_the_bits_of_its_copies(self):
        server = self.serve(self.export("model.safetensors", "--model wide-deep"))
        rows = self.rows * 20  # several blocks
        for shared in (["x1", "colour"], ["colour", "shop"], INPUTS):
            context = {name: rows[0][name] for name in shared}
            items = [{k: v for k, v in row.items() if k not in shared} for row in rows]
            self.write("ranked.csv", [(row | context).values() for row in rows], INPUTS)
            wanted = self.logits(data="ranked.csv")
            reply = server.ask(PREDICT, {"context": context, "instances": items})
            self.assertEqual(logits_of(reply), wanted)
            if shared != INPUTS:
                columns = by_column(items) | by_column([context])
                self.assertEqual(
                    inferred_logits(server.ask(INFER, {"inputs": tensors(columns)})), wanted
                )
        request = {"context": {"x1": 1}, "instances": self.rows}
        server.refuses(PREDICT, request, says=["'x1' is in the context"])

    def test_the_requests_of_tensorflow_servings_tutorial(self):
        self.write("half.csv", [[x / 20, x / 40 + 3] for x in range(200)], ["x", "y"])
        self.export(
            "half/00000123/model.safetensors",
            "--quantiles 0.1,0.9 --validation 0.2",
            data="half.csv",
        )
        server = self.serve("half --name half_plus_three")
        path = "/v1/models/half_plus_three"
        status = {"error_code": "OK", "error_message": ""}
        self.assertEqual(
            server.ask(path),
            {"model_version_status": [{"version": "123", "state": "AVAILABLE", "status": status}]},
        )
        printed = self.predict("model", self.write("x.csv", [[1], [2], [5]], ["x"]))
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = server.ask(f"{path}:predict", b'{"instances": [1.0,2.0,5.0]}', form)["predictions"]
        for ours, theirs in zip(reply, printed, strict=True):
            self.assertEqual(single(ours["predictions"][0]), single(theirs["prediction"]))
            self.assertEqual(single(ours["quantile_0.9"][0]), single(theirs["quantile_0.9"]))
        examples = {
            "signature_name": "tensorflow/serving/regress",
            "examples": [{"x": 1.0}, {"x": 2.0}],
        }
        results = server.ask(f"{path}/versions/123:regress", examples)["results"]
        self.assertEqual(results, [row["predictions"][0] for row in reply[:2]])
        server.refuses(f"{path}:classify", examples, says=["no classes"])
        server.refuses("/v1/models/half:predict", {"instances": [1.0]}, status=404, says=["'half'"])
        signatures = server.ask(f"{path}/metadata")["metadata"]["signature_def"]["signature_def"]
        self.assertEqual(signatures["serving_default"]["inputs"]["x"]["dtype"], "DT_DOUBLE")
        self.assertEqual(list(signatures["serving_default"]["outputs"]), list(reply[0]))

    def test_lists_ids_dates_prose_and_heads(self):
        draw = random.Random(1)
        rows = [
            {
                "user": {"id": 2**64 + draw.randrange(5), "vip": draw.random() < 0.5},
                "tags": draw.sample(["a", "b", "c", "d"], draw.randrange(4)),
                "day": f"2024-03-{draw.randrange(1, 29):02}",
                "note": " ".join(draw.choices(["good", "bad", "late", "fine"], k=5)),
                "y": draw.choice(["no", "yes"]),
                "size": draw.choice(["s", "m", "l"]),
                "kinds": draw.sample(["p", "q", "r"], draw.randrange(1, 3)),
            }
            for _ in range(200)
        ]
        (self.dir / "rows.json").write_text(json.dumps(rows))
        heads = [{"name": "y", "label": "y"}, {"name": "size", "label": "size"}]
        heads += [{"name": "kinds", "label": "kinds", "task": "multilabel"}]
        self.lockstep(
            "train rows.json --epochs 2 --hidden-units 8 --folds 1 --text note",
            "--categorical user.id",
            ["--heads", json.dumps(heads)],
        )
        server, printed = self.serve("model"), self.predict("model rows.json")
        rows[0]["tags"] = "|".join(rows[0]["tags"])
        reply = server.ask(PREDICT, {"instances": rows})["predictions"]
        for ours, theirs in zip(reply, printed, strict=True):
            self.assertEqual(
                single(ours["probabilities/y"][1]), single(theirs["probability_yes/y"])
            )
            self.assertEqual(ours["classes/size"], [theirs["prediction/size"]])
            self.assertEqual(
                "|".join(filter(None, ours["classes/kinds"])), theirs["prediction/kinds"]
            )
        classify = "/v1/models/model:classify"
        results = server.ask(classify, {"signature_name": "size/classification", "examples": rows})
        self.assertEqual([p for _, p in results["results"][0]], reply[0]["probabilities/size"])
        server.refuses(classify, {"signature_name": "sise", "examples": rows}, says=["'sise'"])
        mixed = [rows[1] | {"tags": ["a|b", "c"]}]
        server.refuses(PREDICT, {"instances": mixed}, says=["row 0", "'tags'", "'|'"])
        # One long list would make every row as wide.
        padded = [rows[1] | {"tags": "a|" * 50000}, *rows]
        server.refuses(PREDICT, {"instances": padded}, status=413, says=["longest"])

    def test_another_rows_decimal_comma_cannot_change_a_list(self):
        rows = [[f"{i / 7:.4f}|{i / 9:.4f}", i % 2] for i in range(200)]
        self.export(data=self.write("pairs.csv", rows, ["pair", "y"]))
        server = self.serve("model")
        wanted = self.logits(data=self.write("pair.csv", [["1.234|1200"]], ["pair"]))
        self.assertEqual(logits_of(server.ask(PREDICT, b'{"instances": [[1.234, 1.2e3]]}')), wanted)
        server.refuses(PREDICT, {"instances": [[1.234, 1], "2,5|1"]}, says=["'pair'"])


class BadRequests(ServingCase):
    def setUp(self):
        super().setUp()
        self.server = self.serve(self.export(), "--max-rows 50 --threads 1")

    def test_a_bad_cell_is_named(self):
        good = self.rows[0]
        for value, says in [
            ("abc", "'abc'"),
            ([1, 2], "2 values"),
            ({"b64": "YQ=="}, "no object"),
            ("a\0", "NUL"),
            (float("inf"), ""),
            (1e300, ""),
        ]:
            with self.subTest(value=value):
                rows = [good, good, good | {"x2": value}]
                place = "row 2 (from 0), column 'x2'"
                self.server.refuses(PREDICT, {"instances": rows}, says=[place, says])
                self.server.refuses(PREDICT, {"inputs": by_column(rows)}, says=[place, says])
        lacking = {name: value for name, value in good.items() if name != "shop"}
        for request, says in [
            ({"instances": [good, lacking]}, "row 1 (from 0), column 'shop'"),
            ({"inputs": by_column([lacking])}, "'shop'"),
            ({"inputs": by_column([good] * 3) | {"x3": [1, 2]}}, "'x3' has 2 rows"),
            ({"instances": [good, 3]}, "row 1"),
            ({"instances": []}, "one or more"),
            ({"instances": [good], "inputs": {}}, "either"),
            (b'{"instances": [{"x1": 1, "x1": 2}]}', "twice"),
            (b'{"instances": [{}, {"x1": 01}]}', "instances[1].x1"),
            (b'{"instances": "\xff"}', "UTF-8"),
            (b'{"a":' + b"[" * 99999 + b"]" * 99999 + b"}", "32 levels"),
            (b"[]", "an object"),
            (b"", "empty"),
        ]:
            with self.subTest(says=says):
                self.server.refuses(PREDICT, request, says=[says])
        self.server.refuses(PREDICT, {"instances": [good] * 51}, status=413, says=["50 rows"])

    def test_another_rows_decimal_comma_cannot_change_a_number(self):
        row = self.rows[0] | {"x2": 1.234}
        [alone] = logits_of(self.server.ask(PREDICT, {"instances": [row]}))
        mixed = self.server.ask(PREDICT, {"instances": [row, row | {"x2": "2.5"}]})
        self.assertEqual(logits_of(mixed)[0], alone)
        self.server.refuses(PREDICT, {"instances": [row, row | {"x2": "2,5"}]}, says=["'x2'"])

    def test_a_column_that_is_turned_the_wrong_way_is_not_shared(self):
        columns = {name: [row[name] for row in self.rows] for name in INPUTS}
        turned = columns | {"colour": [columns["colour"]]}
        self.server.refuses(PREDICT, {"inputs": turned}, says=["'colour' has 1 rows"])

    def test_a_strange_name_for_loopback_is_refused(self):
        self.server.refuses("/models", headers={"Host": "example.test"}, status=403)
        for host in ("localhost:8501", "[::1]:8501", "127.0.0.1"):
            self.server.ask("/models", headers={"Host": host})

    def test_bad_csv(self):
        header = ",".join(INPUTS).encode() + b"\n1,2,3,red,s\n"
        for body, says in [
            (header + b"1,x,3,red,s", "row 1 (from 0), column 'x2'"),
            (header + b'1,2,3,"red,s', "row 1 (from 0), column 'colour'"),
            (header + b"1,2,3,r\xe9d,s", "row 1 (from 0), column 'colour'"),
            (header + b"1,2,3", "row 1 (from 0) has fewer"),
            (header + b"1,2,3,4,5,6", "row 1 (from 0) has more"),
            (b"x1,x1\n1,2", "twice"),
            (b"x1\n1", "no rows of the column"),
        ]:
            with self.subTest(says=says):
                self.server.refuses(PREDICT, body, CSV, says=[says])
        self.server.refuses(PREDICT, header + b"1,2,3,a,b\n" * 50, CSV, status=413)

    def test_bad_tensors(self):
        good = tensors(by_column(as_objects([[1, 2, 3, "red", "s"]] * 2)))
        for change, says in [
            ({"shape": [3, 1]}, "fewer"),
            ({"shape": [1]}, "more"),
            ({"shape": [2, 2**40, 2**40]}, "shape"),
            ({"shape": [-1]}, "shape"),
            ({"datatype": "FP16"}, "datatype"),
            ({"data": [1, "a"]}, "row 1 (from 0), column 'x1'"),
            ({"data": None, "parameters": {"binary_data_size": 16}}, "binary_data_size"),
            ({"name": "x2"}, "twice"),
        ]:
            with self.subTest(change=change):
                self.server.refuses(INFER, {"inputs": [good[0] | change, *good[1:]]}, says=[says])
        self.server.refuses(INFER, {"inputs": good, "outputs": [{"name": "z"}]}, says=["'z'"])
        good[3] |= {"data": None, "parameters": {"binary_data_size": 7}}
        text = json.dumps({"inputs": good}).encode()
        body = text + struct.pack("<I", 2**32 - 1) + b"red"
        length = "Inference-Header-Content-Length"
        self.server.refuses(INFER, body, {length: str(len(text))}, says=["'colour' has fewer"])
        self.server.refuses(INFER, body, {length: "99999"}, says=[length])

    def test_json_is_judged_as_python_judges_it(self):
        draw, client = random.Random(1), self.server.client()
        self.addCleanup(client.close)
        sound = '{"a": [1, -0.5e+3, "x\\n", {"b": null}, [], true], "c": {}, "d": NaN}'
        verdicts = set()
        for _ in range(1500):
            place = draw.randrange(len(sound))
            text = (
                sound[:place]
                + draw.choice(["", *'{}[],:"\\ 0e.-t'])
                + sound[place + draw.randrange(3) :]
            )
            try:
                valid = isinstance(json.loads(text), dict)
            except ValueError:
                valid = False
            error = self.server.send(PREDICT, text.encode(), client=client).json()["error"]
            self.assertEqual("cannot read the JSON" not in error, valid, text)
            verdicts.add(valid)
        self.assertEqual(verdicts, {False, True})

    def test_addresses_and_methods(self):
        for path in ["/v1/models/..%2fmodel.safetensors", "/../model.safetensors", "/v2/models/m"]:
            self.server.refuses(path, status=404)
        self.server.refuses("/v1/models/model/versions/2", status=404, says=["version 2"])
        self.assertEqual(self.server.refuses(PREDICT, status=405).headers["Allow"], "POST")
        self.server.refuses("/metrics", method="DELETE", status=405)
        self.server.refuses(PREDICT, b"x", {"Content-Encoding": "gzip"}, status=415)
        connection = self.server.socket()
        connection.sendall(b"HEAD /v2/health/live HTTP/1.1\r\n\r\n")
        with connection.makefile("rb") as stream:
            self.assertRegex(stream.read(), rb"(?s)\AHTTP/1.1 200 OK\r\n.*\r\n\r\n\Z")


if __name__ == "__main__":
    main()
