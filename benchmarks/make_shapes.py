"""Write the inputs of the shapes suite, most of them other spellings of the usual inputs."""

import argparse
import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from make_workloads import Columns, money, people, pick, quoted, text, timestamps, write_csv
from truth import COLUMNS


def write_untidy(usual: Path, out: Path) -> None:
    types = COLUMNS["mixed"]
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(types, pa.string()), strings_can_be_null=True
    )
    table = pyarrow.csv.read_csv(usual / "mixed.csv", convert_options=as_text)
    clean = {name: table[name].combine_chunks() for name in types}

    def replacing(pattern: str, replacement: str, *in_types: str) -> Columns:
        return clean | {
            name: pc.replace_substring_regex(clean[name], pattern, replacement)
            for name in types
            if types[name] in in_types
        }

    all_quoted = {f'"{name}"': quoted(cells.fill_null("")) for name, cells in clean.items()}
    write_csv(out / "quoted.csv", all_quoted, end="\r\n")
    write_csv(out / "semicolons.csv", replacing(r"\.", ",", "numeric"), separator=";")
    missing = {name: clean[name].fill_null("NA") for name in ("passengers", "tip")}
    write_csv(out / "na.csv", clean | missing)
    day_first = replacing(r"^(\d+)-(\d+)-(\d+)", r"\3/\2/\1", "date", "timestamp")
    write_csv(out / "day_first.csv", day_first)
    bad = np.arange(1, len(table) + 1) % 100 == 0
    write_csv(out / "bad_cells.csv", clean | {"fare": pc.if_else(bad, "#REF!", clean["fare"])})


def wide(rng: np.random.Generator, n: int) -> Columns:
    cells = {
        "bigint": lambda: text(rng.integers(0, 100_000, n)),
        "numeric": lambda: money(rng.integers(0, 100_000, n)),
        "text": lambda: pick(rng, ["red", "green", "blue"], n),
        "timestamp": lambda: timestamps(rng.integers(1_600_000_000, 1_700_000_000, n)),
    }
    return {name: cells[type_name]() for name, type_name in COLUMNS["wide"].items()}


def write_excel(path: Path, columns: Columns) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(list(columns))
    for row in pa.table(columns).to_pylist():
        sheet.append([int(row["id"]), row["name"], int(row["age"])])
    book.save(path)


def write_repeats(usual: Path, out: Path) -> None:
    header, rows = (usual / "mixed.csv").read_bytes().split(b"\n", 1)
    (out / "mixed_10x.csv").write_bytes(header + b"\n" + rows * 10)
    records = (usual / "nested.ndjson").read_bytes()
    (out / "nested_10x.ndjson").write_bytes(records * 10)
    items = records.rstrip().replace(b"\n", b",")
    (out / "array.json").write_bytes(b"[" + items + b"]")
    (out / "array_10x.json").write_bytes(b"[" + b",".join([items] * 10) + b"]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("usual", type=Path, help="the folder that make_workloads.py wrote")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    usual, out, scale = args.usual, args.out, args.scale
    rng = np.random.default_rng([args.seed, 100])
    write_untidy(usual, out)
    write_repeats(usual, out)
    write_csv(out / "ten.csv", people(rng, 10))
    write_csv(out / "thousand.csv", people(rng, 1_000, first_id=501))
    write_csv(out / "wide.csv", many := wide(rng, size := max(10, round(60_000 * scale))))
    write_csv(out / "wide_numbered.csv", {"id": text(np.arange(size))} | many)
    sheet = people(rng, max(10, round(300_000 * scale)))
    write_csv(out / "sheet.csv", sheet)
    write_excel(out / "sheet.xlsx", sheet)
    (out / "mixed.csv.gz").write_bytes(gzip.compress((usual / "mixed.csv").read_bytes(), 6))
    header, *rows, last = (usual / "traps.csv").read_bytes().splitlines(keepends=True)
    (out / "traps_first.csv").write_bytes(b"".join([header, last, *rows]))


if __name__ == "__main__":
    main()
