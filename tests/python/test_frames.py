"""Frames of pandas, Polars, PyArrow and DuckDB, and SciPy's matrices."""

import support

support.use_pypi()

import datetime
import decimal
import random
import sys
import unittest.mock
import warnings

import duckdb
import harness
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
from support import QUICK, QUICK_ARGUMENTS, records

import lockstep


def rich_rows():
    draw = random.Random(2)
    start = datetime.datetime(2024, 1, 1)

    def or_none(value):
        return None if draw.random() < 0.1 else value

    return [
        row
        | {
            "count": or_none(draw.randrange(50)),
            "flag": or_none(draw.random() < 0.5),
            "day": or_none(start.date() + datetime.timedelta(draw.randrange(400))),
            "seen": or_none(start + datetime.timedelta(seconds=draw.randrange(10**7))),
            "tags": draw.sample("abcdef", draw.randrange(4)),
            "user_id": 2**60 + draw.randrange(9),
            "price": decimal.Decimal(draw.randrange(10**4)).scaleb(-2),
            "town": or_none(draw.choice(["Åre", "東京", "NA"])),
        }
        for row in records()
    ]


def train(source, **options):
    return lockstep.train(source, **{"label": "y"} | QUICK | options)


class Frames(support.Case):
    def test_recommendations_keep_the_types_of_each_kind_of_frame(self):
        seen = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
        rows = [
            {"user": n % 5, "item": 2**60 + n if n else None, "tags": ["a"] * n, "seen": seen}
            for n in range(9)
        ]
        table = pa.Table.from_pylist(rows)
        sides = {"user_columns": ["user"], "item_columns": ["item"]}
        model = lockstep.train(rows * 9, steps=1, **sides)
        pandas = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)[::-1]
        frames, cells = (table, pl.from_arrow(table), pandas), ["item", "tags", "seen"]
        for users in frames:
            for items in frames:
                found = model.recommend(users[:1], items, exclude=users[:0], keep=cells[1:])
                self.assertIs(type(found), type(users))
                got, given = (pa.table(each).select(cells) for each in (found, items))
                self.assertCountEqual(got.to_pylist(), table.select(cells).to_pylist())
                if users is items:
                    self.assertEqual(got.schema.types, given.schema.types)
        with warnings.catch_warnings(action="error", category=pl.exceptions.PerformanceWarning):
            self.assertEqual(len(model.recommend(table, frames[1].lazy(), top=2)), 10)

    def test_the_same_rows_give_the_digest_and_predictions_of_the_command(self):
        rows = rich_rows()
        self.write_records("rows.csv", [row | {"tags": "|".join(row["tags"])} for row in rows])
        digest = self.digest_of_command("rows.csv --list-separator |", QUICK_ARGUMENTS)
        wanted = [row["probability_yes"] for row in self.predict("reference rows.csv")]
        table, frame = pa.Table.from_pylist(rows), pd.DataFrame(rows)
        typed = frame.astype({"count": "Int16", "flag": "boolean", "x1": "f4", "town": "category"})
        pieces = pa.Table.from_batches(table.to_batches(37))
        sources = {
            "dictionaries": rows,
            "pandas": frame,
            "pandas with types": typed,
            "pandas with objects": frame.astype(object),
            "pandas on Arrow": pieces.to_pandas(types_mapper=pd.ArrowDtype),
            "Polars": pl.DataFrame(table),
            "Polars with categories": pl.DataFrame(table).cast({"shop": pl.Categorical}).lazy(),
            "PyArrow": pieces,
            "a slice of PyArrow": pa.concat_tables([table[:3], table]).combine_chunks()[3:],
            "DuckDB": duckdb.from_arrow(table),
        }
        for name, source in sources.items():
            with self.subTest(name):
                model = train(source, list_separator="|")
                self.assertEqual(model.weights_digest_, digest)
                found = model.predict(source)
                found = pl.DataFrame(found) if name != "DuckDB" else found.pl()
                self.assertEqual([f"{p:.9g}" for p in found["probability_yes"]], wanted)
        with unittest.mock.patch.dict(sys.modules, pyarrow=None):
            self.assertEqual(train(typed, list_separator="|").weights_digest_, digest)

    def test_estimators_on_frames_give_the_digest_of_the_command(self):
        self.write_records("rows.csv", records())
        digest = self.digest_of_command("rows.csv", QUICK_ARGUMENTS)
        frame, polars = pd.read_csv("rows.csv"), pl.read_csv("rows.csv")
        for X, y in (
            (frame.drop(columns="y"), frame["y"].astype("category")),
            (polars.drop("y"), polars["y"]),
            (duckdb.sql("select * exclude y from 'rows.csv'"), pa.array(frame["y"])),
        ):
            model = lockstep.Classifier(**QUICK).fit(X, y)
            self.assertEqual(model.weights_digest_, digest)
            self.assertEqual(model.feature_names_in_.tolist(), harness.HEADER[:-1])
            by_name = model.predict_proba(frame[frame.columns[::-1]])
            np.testing.assert_array_equal(model.predict_proba(X), by_name)
            np.testing.assert_array_equal(model.predict_proba(frame.to_numpy()[:, :-1]), by_name)
        self.raises(lockstep.DataError, "'x2'", model.predict, frame.drop(columns="x2"))
        self.raises(lockstep.DataError, "has 399 rows", model.fit, X, frame["y"][1:])

    def test_predictions_are_of_the_same_kind(self):
        rows = records()
        model, table = train(rows), pa.Table.from_pylist(rows)
        frame = pd.DataFrame(rows, index=range(400, 0, -1))
        for source in (
            frame,
            pl.DataFrame(rows),
            table,
            table.to_batches()[0],
            duckdb.from_arrow(table),
        ):
            self.assertIs(type(model.predict(source)), type(source))
        self.assertTrue(model.predict(frame).index.equals(frame.index))

    def test_two_queries_of_one_connection(self):
        self.write_records("rows.csv", records())
        query = "from 'rows.csv'"
        ours = train(duckdb.sql(query), validation=duckdb.sql(query))
        self.assertEqual(
            ours.weights_digest_, train("rows.csv", validation="rows.csv").weights_digest_
        )

    def test_a_category_of_numbers_is_a_category_unless_it_is_ordered(self):
        frame = pd.DataFrame(records()).assign(code=np.arange(400) % 90 * 1000)
        for ordered, kind in ((False, "categorical"), (True, "numeric")):
            typed = frame.astype({"code": pd.CategoricalDtype(ordered=ordered)})
            for source in (typed, pa.table(typed)):
                self.assertEqual(lockstep.inspect(source, label="y")["columns"][-1]["type"], kind)

    def test_zones_durations_and_intervals_are_read_as_arrow_has_them(self):
        frame = pd.DataFrame(records()).assign(
            at=pd.date_range("2024-03-01", periods=400, freq="7h", tz="Europe/Oslo")
            .to_series()
            .sample(frac=1, random_state=1)
            .array,
            wait=pd.to_timedelta(np.arange(400) % 37 * 1500, "ms"),
        )
        sources = (frame, pa.table(frame), frame.astype(object))
        self.assertEqual(len({train(source).weights_digest_ for source in sources}), 1)
        report = lockstep.inspect(frame.assign(band=pd.cut(frame["x1"], 4)), label="y")
        self.assertEqual(report["columns"][-1]["distinct"], 4)

    def test_rows_beyond_memory_give_the_same_model(self):
        draw = np.random.default_rng(1)
        frame = pd.DataFrame(draw.normal(size=(150000, 8)).round(2)).rename(columns=str)
        frame = frame.assign(
            word=draw.integers(9, size=len(frame)).astype(str), y=frame["0"] + frame["1"]
        )
        frame = frame.assign(word="w" + frame["word"], other="x" + frame["word"], w=frame["2"] > -1)
        frame = frame.astype({"w": float})
        for more in ({}, {"weight": "w"}):
            options = {"epochs": None, "steps": 5, "numeric_encoding": "standard"} | more
            spilled = train(pl.DataFrame(frame), memory="1M", **options)
            self.assertEqual(spilled.weights_digest_, train(frame, **options).weights_digest_)

    def test_mistakes(self):
        frame = pd.DataFrame(records())
        self.raises(lockstep.DataError, "twice", train, pd.concat([frame, frame["x1"]], axis=1))
        self.raises(lockstep.DataError, "no rows", train, frame[:0])
        self.raises(lockstep.DataError, "to_frame()", train, frame["x1"])
        self.raises(lockstep.DataError, "Reshape", train, pl.Series([1, 2]))

        def batches():
            yield from pa.table(frame).to_batches()
            raise OSError("the disk is gone")

        reader = pa.RecordBatchReader.from_batches(pa.table(frame).schema, batches())
        self.raises(lockstep.Error, "the disk is gone", train, reader)


class Sparse(support.Case):
    def test_a_narrow_matrix_is_its_dense_form(self):
        X = scipy.sparse.random_array((300, 12), density=0.3, rng=1)
        y = X.sum(axis=1)
        dense = lockstep.Regressor(**QUICK).fit(X.toarray(), y)
        for form in ("coo", "csr", "csc", "lil"):
            model = lockstep.Regressor(**QUICK).fit(X.asformat(form), y)
            self.assertEqual(model.weights_digest_, dense.weights_digest_)
            np.testing.assert_array_equal(model.predict(X), dense.predict(X.toarray()))

    def test_a_wide_matrix_is_learnt_from_its_values(self):
        noise = scipy.sparse.random_array((2000, 200000), density=5e-5, rng=1)
        signal = np.random.default_rng(1).normal(size=(2000, 1))
        X, y = (
            scipy.sparse.hstack([noise, scipy.sparse.csr_array(signal)]).tocsr(),
            signal[:, 0] > 0,
        )
        for options in ({"embedding_dim": 4, "hidden_units": [8]}, {"model": "linear"}):
            model = lockstep.Classifier(epochs=8, batch_size=32, learning_rate=0.03, **options)
            self.assertGreater(model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]), 0.85)
            np.testing.assert_array_equal(
                model.predict_proba(X[:2].toarray()), model.predict_proba(X[:2])
            )

    def test_indices_out_of_range_are_refused(self):
        X = scipy.sparse.random_array((30, 4), density=0.5, rng=1, format="csr")
        X.indices[3] = 10**6
        self.assertRaises(ValueError, lockstep.Regressor().fit, X, np.arange(30))


if __name__ == "__main__":
    harness.main()
