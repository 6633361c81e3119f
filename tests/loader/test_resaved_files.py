"""An append knows a file that was saved again with other line ends, a BOM or a final newline."""

import gzip
import zipfile
from itertools import permutations

import pytest

from headrace.sources import resaving
from headrace.sources.files import File

SHORT = 'id,v\n1,"a\nb"\n2,c\n'
LONG = SHORT + "".join(f'{n},"x\n""y"""\n' for n in range(3000))
SAVINGS = {
    "lf": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "unended": lambda text: text.rstrip("\n"),
    "excel": lambda text: (
        "\ufeff" + text.replace('"\n', '"\r\n').replace("v\n", "v\r\n").replace("c\n", "c\r\n")
    ),
}


@pytest.mark.parametrize("text", [SHORT, LONG], ids=["short", "long"])
def test_each_way_of_saving_finds_each_other(tmp_path, monkeypatch, text):
    monkeypatch.setattr(resaving, "_BLOCK_BYTES", 7)
    files = []
    for name, save in SAVINGS.items():
        (path := tmp_path / name).write_bytes(save(text).encode())
        files.append(File(name, lambda path=path: path))
    for old, new in permutations(files, 2):
        assert resaving.Resavings(new).among({old.heads[0]: old.contents}) == old.contents


@pytest.mark.parametrize("saving", ["crlf", "bom", "unended"])
def test_a_resaved_copy_is_refused_until_repeated_files_decides(pg, saving):
    copy = SAVINGS[saving](SHORT)
    both = [pg.file(SHORT, "a.csv"), pg.file(copy, "b.csv")]
    assert "`repeated_files`" in pg.refusal(both)
    pg.load(SHORT, "a.csv")
    assert "`repeated_files`" in pg.refusal(copy, "b.csv")
    assert pg.load(copy, "b.csv", repeated_files="skip").status == "skipped"
    assert pg.load(copy, "b.csv").status == "skipped"
    assert pg.load(copy, "c.csv", repeated_files="append").rows_inserted == 2


def test_a_file_that_was_resaved_in_place_or_on_its_way_elsewhere_is_skipped(pg):
    pg.load(LONG, "a.csv")
    assert pg.load(SAVINGS["crlf"](LONG), "a.csv", changed_files="append").status == "skipped"
    (pg.folder / "a.csv").unlink()
    (pg.folder / "done").mkdir()
    assert (
        pg.load(gzip.compress(SAVINGS["bom"](LONG).encode()), "done/a.csv.gz").status == "skipped"
    )


def test_a_resaved_file_in_a_zip_is_left_out(pg):
    pg.load(SHORT, "a.csv")
    with zipfile.ZipFile(path := pg.folder / "all.zip", "w") as archive:
        archive.writestr("1.csv", "id,v\n3,d\n")
        archive.writestr("2.csv", SAVINGS["crlf"](SHORT))
    pg.load(path, repeated_files="skip")
    assert pg.column(0) == ["1", "2", "3"]


@pytest.mark.parametrize("other", [LONG[:-2] + ' "\n', LONG.replace("a\nb", "ab")], ids=range(2))
def test_a_file_that_differs_in_anything_else_is_new(pg, other):
    pg.load(LONG, "a.csv")
    assert pg.load(SAVINGS["crlf"](other), "b.csv").status == "loaded"


def test_a_merge_takes_up_a_line_break_that_changed_in_a_cell(pg):
    for text in (SHORT, SAVINGS["crlf"](SHORT)):
        pg.file(text, "a.csv")
        pg.load(pg.folder / "*.csv", mode="merge", key=["id"])
    assert pg.rows("id")[0] == ("1", "a\r\nb")
