import gzip
import io
import warnings
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace.options import Options
from headrace.sources.files import File
from headrace.sources.reader import FileReader
from headrace.table_hints import NO_TABLE


def batches(*paths, spool=None):
    files = [File(path.name, lambda path=path: path) for path in paths]
    return FileReader(files, Options(), NO_TABLE, spool).batches()


def test_zip_members_with_one_name_all_load_and_hidden_folders_do_not(pg):
    with (
        zipfile.ZipFile(out := io.BytesIO(), "w") as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        for name, value in [("a.csv", "a"), ("a.csv", "b"), (".old/a.csv", "c"), ("./b.csv", "d")]:
            archive.writestr(name, f"id,v\n1,{value}\n")
    pg.load(out.getvalue(), "a.zip")
    assert sorted(pg.column()) == ["a", "b", "d"]


def test_a_failed_write_to_the_temporary_folder_is_not_blamed_on_the_source(tmp_path):
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(b"PAR1\x15 and so on"))
    with pytest.raises(OSError, match="gone"):
        list(batches(path, spool=lambda: tmp_path / "gone" / "1"))


def test_long_parquet_cells_that_come_late_stay_in_small_batches(tmp_path):
    cells = pa.DictionaryArray.from_arrays(pa.array([None] * 64 + [0] * 500), ["x" * 50_000])
    pq.write_table(pa.table({"v": cells}), path := tmp_path / "a.parquet", store_schema=False)
    sizes = [(batch.size, batch.columns[0].values.nbytes) for batch in batches(path)]
    assert sum(rows for rows, _ in sizes) == 564
    assert max(size for _, size in sizes) < 4 << 20


def test_the_row_numbers_of_a_filtered_dataframe_are_no_column(pg):
    pd.DataFrame({"v": ["a", "b", "c"]}, [0, 1, 5]).to_parquet(pg.folder / "a.parquet")
    pd.DataFrame({"v": ["d"]}, ["label"]).to_parquet(pg.folder / "b.parquet")
    assert len(pg.load(pg.folder / "a.parquet").columns) == 1
    pg.load(pg.folder / "b.parquet")
    assert pg.rows()[-1] == ("d", "label")


def test_a_batch_knows_the_file_and_line_of_every_row(tmp_path):
    (a := tmp_path / "a.csv").write_text('id,v\n1,"x\ny"\n\n2,z\n')
    (b := tmp_path / "b.csv").write_text("Title of it\nid,v\n3,w\n")
    (origins,) = (batch.origins() for batch in batches(a, b))
    assert (origins.sources, origins.sizes) == (["a.csv", "b.csv"], [2, 1])
    assert origins.lines().tolist() == [2, 5, 3]


def test_a_small_packed_file_with_a_long_content_can_be_read_a_second_time(pg):
    packed = gzip.compress(b"name,amount\n" + b"pen,2\n" * 60_000 + b"Total,120000\n")
    assert len(packed) < 1000
    report = pg.load(packed, "a.csv.gz")
    assert (report.rows_inserted, report.lines_skipped) == (60_000, 1)
