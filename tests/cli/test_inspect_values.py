"""`inspect DATA` gives ranges, common values and the classes' balance, over all the rows."""

from collections import Counter

from harness import Case, main, make_rows


class Values(Case):
    def columns(self, *arguments):
        return {each["name"]: each for each in self.report("inspect", *arguments)["columns"]}

    def test_data_larger_than_its_sample(self):
        rows = make_rows(2000, "multiclass") * 200 + [[-99, 0, 0, "red", "shop1", "rare"]]
        columns = self.columns(self.write("rows.csv", rows), "--label y")
        x1 = [row[0] for row in rows]
        self.assertEqual((columns["x1"]["least"], columns["x1"]["greatest"]), (-99, max(x1)))
        self.assertAlmostEqual(columns["x1"]["mean"], sum(x1) / len(x1))
        for name, place in [("colour", 3), ("y", 5)]:
            found = [(each["value"], each["count"]) for each in columns[name]["common_values"]]
            self.assertEqual(found, Counter(row[place] for row in rows).most_common())
        self.assertEqual(len(columns["shop"]["common_values"]), 5)

    def test_dates_and_a_label_of_numbers(self):
        rows = [
            [f"2024-03-{1 + i % 28:02}", i % 7 or "", i * i / 8, int(i % 4 == 0)] for i in range(40)
        ]
        self.write("rows.csv", rows, ["day", "size", "price", "y"])
        text = self.lockstep("inspect rows.csv --label y").stdout
        for line in (
            "from 2024-03-01 to 2024-03-28",
            "from 1 to 6, mean 3.3824",
            "0 75.0%, 1 25.0%",
        ):
            self.assertIn(line, text)
        self.assertNotIn("common_values", self.columns("rows.csv --label price")["price"])


if __name__ == "__main__":
    main()
