"""Workbooks: their cells, their sheets and their faults."""

import zipfile

from formats import ReadingCase
from harness import main
from workbook import MAIN, Cell, members_of, sheet_of, styled, workbook, zipped

TABLE = [["k", "x", "y"], *([f"w{i % 2}", i / 10, i % 3] for i in range(9))]


def sheet(rows):
    return f"<worksheet {MAIN}><sheetData>{rows}</sheetData></worksheet>"


class Cells(ReadingCase):
    def assert_spelt(self, pairs, **options):
        rows = [["k", "v"], *(["x", value] for value, _ in pairs)]
        got = self.cells(self.save(workbook(rows, **options)), "--header")["v"]
        self.assertEqual(got, [text for _, text in pairs])

    def test_each_type(self):
        runs = "<r><t>a</t></r><r><rPr><b/></rPr><t>b</t></r><rPh><t>guide</t></rPh>"
        pairs = [
            (0.1, "0.1"),
            (2**62 + 1, str(2**62 + 1)),
            (Cell("><v>1E-3</v>"), "0.001"),
            (True, "true"),
            ('say "é,\n&"', 'say "é,\n&"'),
            ("a_x000A_b_x005F_x0041_", "a\nb_x0041_"),
            (None, ""),
            (Cell(">"), ""),
            (Cell(f't="inlineStr"><is>{runs}</is>'), "ab"),
            (Cell('t="e"><f>1/0</f><v>#DIV/0!</v>'), ""),
            (Cell("><f>1+2</f><v>3</v>"), "3"),
            (Cell('t="str"><f>A1</f><v>k</v>'), "k"),
            (Cell('t="d"><v>2024-02-29T13:05:00</v>'), "2024-02-29T13:05:00"),
        ]
        self.assert_spelt(pairs)
        self.assert_spelt(pairs, shared=False)

    def test_number_formats(self):
        cases = [
            (14, 45351, "2024-02-29"),
            (14, 59, "1900-02-28"),
            (14, 61, "1900-03-01"),
            (22, 45351.545138888891, "2024-02-29T13:05:00"),
            (21, 0.75, "18:00:00"),
            (46, 1.5, "129600"),
            ("yyyy\\-mm\\-dd", 45351.25, "2024-02-29T06:00:00"),
            ("[$-409]mmm;@", 45351, "2024-02-29"),
            ("h:mm AM/PM", 0.5, "12:00:00"),
            ("[mm]:ss.0", 1.5 / 86400, "1.5"),
            ('0.0" days"', 3.5, "3.5"),
            ("[Red]0.00\\h_s", 3.5, "3.5"),
            ("General", 3.5, "3.5"),
            ("0.00E+00", 3.5, "3.5"),
            (9, 0.07, "0.07"),
            ("00000", 501, "00501"),
        ]
        pairs = [(styled(value, i), text) for i, (_, value, text) in enumerate(cases, 1)]
        self.assert_spelt(pairs, formats=[case[0] for case in cases])
        mac = '<workbookPr date1904="1"/>'
        self.assert_spelt([(styled(43889, 1), "2024-02-29")], formats=[14], properties=mac)

    def test_options_for_text_leave_numbers_alone(self):
        self.save(workbook([["x", "y"], [1.234, 1], [2.345, 2], [7, 3]]))
        options = "--decimal comma --delimiter ; --encoding utf-16le --no-quoting"
        self.train("m", "in --label x --task multiclass --steps 1", options)
        classes = self.report("inspect m")["heads"][0]["classes"]
        self.assertEqual([float(each) for each in classes], [1.234, 2.345, 7])

    def test_titles_margins_and_gaps(self):
        wanted = self.cells(self.save(workbook(TABLE)))
        blank = [Cell(">")] * 9
        titled = [["Sales,\nby day"], ["Exported", 2024], [], *TABLE[:4], [], *TABLE[4:], blank]
        self.assertEqual(self.cells(self.save(workbook(titled))), wanted)
        self.assertEqual(self.cells("in --skip-lines 3"), wanted)
        self.save(workbook([["Sales"], [], *([None, None, *row] for row in TABLE)]))
        self.assertEqual(
            list(self.columns("in").items())[1:3], [("c1", "ignored"), ("k", "categorical")]
        )

    def test_a_cell_merged_downwards_is_in_each_of_its_rows(self):
        rows = [["Sales"], [], ["k", "x", "y"], ["a", 1, 7], [None, 2], [None, 3, 8]]
        rows += [["b", 4, 9], [], [None, 5], [None, 6]]
        ranges = ["C7:C9", "A7:A9", "A1:C2", "C4:C5", "A4:A6", "B5"]
        merges = "".join(f'<mergeCell ref="{each}"/>' for each in ranges)
        end = "</sheetData>"
        self.save(
            workbook(sheet_of(rows, None).replace(end, f"{end}<mergeCells>{merges}</mergeCells>"))
        )
        self.assertEqual(
            self.cells("in"), {"k": [*"aaabb", ""], "x": [*"123456"], "y": [*"77899", ""]}
        )

    def test_prefixes_and_cells_without_places(self):
        rows = "".join(
            f"<x:row><x:c><x:v>{i}</x:v></x:c><x:c/><x:c><x:v>7</x:v></x:c></x:row>" for i in (5, 3)
        )
        self.save(
            workbook(f'<x:worksheet xmlns:x="a"><x:sheetData>{rows}</x:sheetData></x:worksheet>')
        )
        self.assertEqual(self.cells("in"), {"c0": ["5", "3"], "c1": ["", ""], "c2": ["7", "7"]})

    def test_a_long_sheet_keeps_its_row_numbers(self):
        rows = [["k", "x"], *(["two\nlines " * 9, i] for i in range(9000)), [], ["k", "oops"]]
        self.unreadable(workbook(rows), "--numeric x", says=["in, line 9003, column 'x'"])
        rows[-1] = ["k", 1, "a note"]
        self.unreadable(workbook(rows), says=["line 9003, column 3", "beyond the 2 columns"])


class Sheets(ReadingCase):
    def test_a_sheet_is_chosen_only_if_no_other_has_data(self):
        cover = [["Sales"], [], [None, "Made by hand"]]
        self.save(zipped(members_of({"Blank": [[Cell(">")]], "Cover": cover, "Data": TABLE})))
        self.assertEqual(list(self.columns("in")), TABLE[0])
        for sheets in {"A": cover, "B": cover}, {"A": [[i] for i in range(30)], "B": TABLE}:
            self.unreadable(zipped(members_of(sheets)), says=["several sheets"])
        book = zipped(members_of({"2": TABLE, "Notes": [["a", "b"], [1, 2]], "Größe": TABLE[:3]}))
        self.unreadable(book, says=["several sheets", "--sheet", "'2', 'Notes', 'Größe'"])
        for name, rows in ("2", 9), ("notes", 1), ("3", 2), ("Größe", 2):
            self.assertEqual(self.report("inspect in --cache-dir c --sheet", name)["rows"], rows)
        self.unreadable(book, "--sheet 4", code=2, says=["no sheet '4'", "'Notes'"])
        self.unreadable(workbook([]), says=["in is empty"])


class Faults(ReadingCase):
    def test_formulas_that_were_never_calculated(self):
        rows = [*TABLE, ["w", Cell("><f>1+1</f><v/>"), 1]]
        self.unreadable(workbook(rows), says=["sheet 'Sheet1', cell B11", "without its value"])
        rows[-1][1] = Cell("><f>1+1</f><v>0</v>")
        book = workbook(rows, properties='<calcPr fullCalcOnLoad="1"/>')
        self.unreadable(book, says=["never calculated"])
        self.assertEqual(self.report("inspect", self.save(workbook(rows)))["rows"], 10)

    def test_damage_has_a_place(self):
        for rows, says in (
            ('<row><c t="s"><v>7</v></c></row>', "cell A1"),
            ('<row r="3"><c r="AB3"><v>x</v></c></row>', "cell AB3"),
            ('<row><c s="9"><v>1</v></c></row>', "no style 9"),
            ('<row r="2"/><row r="2"/>', "row 2"),
            ('<row r="2000000000"/>', "numbered '2000000000'"),
            ('<row><c r="B1"/><c r="A1"/></row>', "next cell is 'A1'"),
            ('<row><c r="ZZZZ1"/></row>', "next cell is 'ZZZZ1'"),
            ("<row><c></row>", "in/xl/sheets/0.xml, line 1, column"),
        ):
            self.unreadable(workbook(sheet(rows)), says=["damaged", says])
        members = members_of({"Sheet1": TABLE})
        altered = zipped(members, zipfile.ZIP_STORED).replace(b"<v>0.5<", b"<v>0.6<")
        self.unreadable(altered, says=["in/xl/sheets/0.xml", "damaged"])
        self.unreadable(zipped(members)[:-30], says=["in: the zip archive is damaged or cut"])
        del members["xl/words.xml"]
        self.unreadable(zipped(members), says=["has no xl/words.xml"])

    def test_limits(self):
        members = members_of({"Sheet1": TABLE})
        claims = {"xl/words.xml": 513 << 20}
        self.over_a_limit(zipped(members, claims=claims), says=["512 MiB", "shared strings"])
        self.over_a_limit(workbook("<a>" * 100000), says=["nested more than 128 deep"])
        self.over_a_limit(workbook(f'<a b="{"x" * (5 << 20)}"/>'), says=["4 MiB"])
        self.over_a_limit(workbook([["x" * (2 << 20)]]), says=["string 1", "1 MiB"])
        self.over_a_limit(workbook([["x" * 30000] * 3000]), says=["row is longer than 64 MiB"])
        entities = '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'
        self.over_a_limit(workbook(entities), says=["DOCTYPE"])


if __name__ == "__main__":
    main()
