"""Writes xlsx files by hand, so that a test decides every byte of their XML."""

import io
import zipfile
from xml.sax.saxutils import escape, quoteattr

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class Cell(str):
    """A cell's attributes and content, as in 't="b"><v>1</v>'."""


def styled(value, style):
    return Cell(f's="{style}"><v>{value}</v>')


def letters(column):
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def cell_of(value, strings):
    if isinstance(value, Cell):
        return value
    if isinstance(value, bool):
        return f't="b"><v>{int(value)}</v>'
    if isinstance(value, str) and strings is None:
        return f't="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is>'
    if isinstance(value, str):
        return f't="s"><v>{strings.setdefault(value, len(strings))}</v>'
    return f"><v>{value:.17g}</v>" if isinstance(value, float) else f"><v>{value}</v>"


def sheet_of(rows, strings):
    """None is an absent cell, and an empty list an absent row."""
    parts = []
    for number, row in enumerate(rows, 1):
        cells = [
            f'<c r="{letters(i)}{number}" {cell_of(value, strings)}</c>'
            for i, value in enumerate(row)
            if value is not None
        ]
        parts += [f'<row r="{number}">{"".join(cells)}</row>'] if cells else []
    return f"<worksheet {MAIN}><sheetData>{''.join(parts)}</sheetData></worksheet>"


def members_of(sheets, *, shared=True, formats=(), properties=""):
    """Style i + 1 has formats[i], which is a built-in format's number or a code."""
    strings = {} if shared else None
    members, tabs, targets = {}, "", {"styles": "styles.xml", "sharedStrings": "/xl/words.xml"}
    relations = [
        f'Id="{kind}" Type="{RELATIONS}/{kind}" Target="{to}"' for kind, to in targets.items()
    ]
    for i, (name, rows) in enumerate(sheets.items()):
        members[f"xl/sheets/{i}.xml"] = rows if isinstance(rows, str) else sheet_of(rows, strings)
        tabs += f'<sheet name={quoteattr(name)} sheetId="{i + 1}" r:id="r{i}"/>'
        relations.append(f'Id="r{i}" Type="{RELATIONS}/worksheet" Target="sheets/{i}.xml"')
    own = {164 + i: code for i, code in enumerate(formats) if isinstance(code, str)}
    codes = "".join(f'<numFmt numFmtId="{i}" formatCode={quoteattr(own[i])}/>' for i in own)
    ids = [0, *(164 + i if isinstance(each, str) else each for i, each in enumerate(formats))]
    styles = "".join(f'<xf numFmtId="{i}"/>' for i in ids)
    items = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings or ())
    listed = "".join(f"<Relationship {each}/>" for each in relations)
    return members | {
        "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{RELATIONS}">{properties}'
        f"<sheets>{tabs}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": f"<Relationships>{listed}</Relationships>",
        "xl/styles.xml": f"<styleSheet {MAIN}><numFmts>{codes}</numFmts><cellStyleXfs>"
        f'<xf numFmtId="14"/></cellStyleXfs><cellXfs>{styles}</cellXfs></styleSheet>',
        "xl/words.xml": f"<sst {MAIN}>{items}</sst>",
    }


def zipped(members, method=zipfile.ZIP_DEFLATED, claims=None):
    """`claims` gives members a size in the archive's list that they do not have."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w") as member:
                member.write(content.encode() if isinstance(content, str) else content)
        for name, size in (claims or {}).items():
            info = archive.getinfo(name)
            info.file_size = size
            out.seek(info.header_offset)
            out.write(info.FileHeader())
    return out.getvalue()


def workbook(rows, **options):
    return zipped(members_of({"Sheet1": rows}, **options))
