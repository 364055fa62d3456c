"""A small made-up trial, and its rows as files."""

import csv
import io
import random
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat

ARMS = ["Placebo", "Low", "High"]
TERMS = {"NA": "None", "Œdème": "Skin", "=1+1": "Skin", "Pain, chest": "Heart"}


def trial(seed):
    rng = random.Random(seed)
    adsl = [[f"{k:03}", ARMS[k % 3], k % 3 * 50, rng.choice("YYYYN")] for k in range(60)]
    adae = [[rng.choice(adsl)[0], *rng.choice(list(TERMS.items())), rng.choice(["Y", "Y", ""])] for _ in range(90)]
    return [["USUBJID", "TRT01A", "TRT01AN", "SAFFL"], *adsl], [["USUBJID", "AEDECOD", "AEBODSYS", "TRTEMFL"], *adae]


def text(rows, encoding="utf-8", **dialect):
    lines = io.StringIO()
    csv.writer(lines, **dialect).writerows(rows)
    return lines.getvalue().encode(encoding)


def workbook(rows=None, **sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, own in (sheets or {"Data": rows}).items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(content)
    return content.getvalue()


def transport(rows):
    with tempfile.TemporaryDirectory() as folder:
        pyreadstat.write_xport(pd.DataFrame(rows[1:], columns=rows[0]), f"{folder}/x", file_format_version=5)
        return Path(folder, "x").read_bytes()
