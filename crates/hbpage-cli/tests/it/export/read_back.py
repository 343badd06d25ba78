"""Prints an export as readers that share no code with hbpage see it."""

import sys

import openpyxl
import pyarrow
import pyarrow.parquet


def parquet(path):
    """A line of column types, then a line of values for each row."""
    table = pyarrow.parquet.read_table(path)
    table.validate(full=True)
    print(*(f"{field.name}:{field.type}" for field in table.schema), sep="|")
    for row in table.to_pylist():
        print(*map(spell, row.values()), sep="|")


def xlsx(path):
    """Each sheet's name, then its rows. A value follows the letter of its cell's type."""
    for sheet in openpyxl.load_workbook(path):
        print(sheet.title)
        for row in sheet.iter_rows():
            print(*(f"{cell.data_type}:{spell(cell.value)}" for cell in row), sep="|")


def compressed(path):
    sys.stdout.buffer.write(pyarrow.input_stream(path).read())


def spell(value):
    return repr(value) if isinstance(value, str) else str(value)


path = sys.argv[1]
sys.stdout.reconfigure(encoding="utf-8")
{"parquet": parquet, "xlsx": xlsx, "gz": compressed, "zst": compressed}[path.split(".")[-1]](path)
