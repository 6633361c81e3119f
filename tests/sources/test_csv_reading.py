import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest

CLEAN = 'id,name,price\n1,Ada,1.50\n2,"Lin, B",20\n'
ROWS = [("1", "Ada", "1.50"), ("2", "Lin, B", "20")]


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.rstrip(),
        "id;name;price\n1;Ada;1,50\n2;Lin, B;20\n",
        "id\tname\tprice\n1\tAda\t1.50\n2\tLin, B\t20\n",
        "id|name|price\n1|Ada|1.50\n2|Lin, B|20\n",
        "sep=:\nid:name:price\n1:Ada:1.50\n2:Lin, B:20\n",
        'id, name, price\n1, Ada, 1.50\n2, "Lin, B", 20\n',
        '"id","name","price"\n"1","Ada","1.50"\n"2","Lin, B","20"\n',
        '\n  \nid,name,price\n,,\n1,Ada,1.50\n \n , , \n,\n2,"Lin, B",20\n\n\n',
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("price", "price,"),
        CLEAN.replace("0\n", "0,\n"),
        "Price list\n\n" + CLEAN,
        '"Prices, in full",,\nSpring,,\n' + CLEAN,
        "Prices, in full\nid;name;price\n1;Ada;1,50\n2;Lin, B;20\n",
        CLEAN.replace("id,name,price", " ID ,Name,PRICE"),
        CLEAN.replace("1.50", " 1.50 "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        pa.compress(CLEAN.encode(), "zstd", asbytes=True),
        pytest.param(zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "\0\5"}), id="zip"),
    ],
)
def test_a_file_saved_another_way_gives_the_same_table(pg, content):
    pg.load(content)
    assert pg.types() == {"id": "bigint", "name": "text", "price": "numeric"}
    assert pg.rows() == ROWS


def test_skipped_lines_are_counted(pg):
    report = pg.load("Title\n\na,b\n1,x\n\n,\n2,y\n")
    assert (report.lines_skipped, report.rows_read) == (4, 2)


def test_one_column_keeps_other_separators_as_text(pg):
    pg.load('note\nplain\na;b\n"c,d"\n\n""\nlast\n')
    assert pg.column() == ["plain", "a;b", "c,d", "", "last"]


def test_odd_characters_in_cells_survive(pg):
    pg.load('a,b\n\ufeffx,5" nail\n"say ""hi""","two\r\nlines"\n"" ,x\n'.replace('"" ,', '" ",'))
    assert pg.rows() == [("\ufeffx", '5" nail'), ('say "hi"', "two\r\nlines"), (" ", "x")]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("3,x,extra", "3 cells"),
        ("3", "1 cell,"),
        ('3,"open', "never closed"),
        ('3,"Big" Al', "follows a closing quote"),
        ("3,a\0b", "NUL"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_bad_row_is_named_by_the_files_own_line(pg, row, reason, end):
    content = f'Title\nid,note\n1,"two\nlines"\n\n2,b\n{row}\n4,"d"\n5,e\n'.replace("\n", end)
    message = pg.refusal(content)
    assert "in.csv, line 7" in message
    assert reason in message
    assert "unchanged" in message

    report = pg.load(content, max_rejects=1)
    assert pg.column(0) == ["1", "2", "4", "5"]
    assert (report.rows_read, report.rows_rejected, report.lines_skipped) == (5, 1, 2)
    kept = pg.sql(
        "select line, header, record from headrace.rejects where load_id = %s", report.load_id
    )
    assert kept == [(7, "id,note", row.replace("\0", "\N{SYMBOL FOR NULL}"))]


@pytest.mark.parametrize(
    "content",
    [
        "1,Ada,36\n2,Lin,41\n",
        "Ada,2024-01-05\nLin,2024-01-06\n",
        "price\n12,5\n13,25\n",
        "Tags\nred|blue\ngreen|red\n",
        "name\nSmith, John\nDoe, Jane\n",
        "id,\nx,a\ny,c\n",
        ",Title\nname,city\nAl,Oslo\n",
    ],
)
def test_doubt_about_the_header_is_refused(pg, content):
    assert "`header`" in pg.refusal(content)


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("1,Ada\n2,Lin\n", {"header": "none"}, ["column_1", "column_2"]),
        ('a "title,x,y\nid,name\n1,Ada\n2,Lin\n', {"header": 2}, ["id", "name"]),
        ("country,2023,2024\nFiji,5,6\nPeru,7,8\n", {}, ["country", "2023", "2024"]),
        (",a\n0,x\n1,y\n", {}, ["column_1", "a"]),
        ("a,b,\n1,x,\n2,y,late\n", {}, ["a", "b", "column_3"]),
        ("a b\n1 x\n2 y\n", {"delimiter": " "}, ["a", "b"]),
        ("price\n12,5\n13,25\n", {"delimiter": ";"}, ["price"]),
    ],
)
def test_headers_and_the_options_that_settle_them(pg, content, options, columns):
    assert pg.load(content, **options).rows_inserted == 2
    assert list(pg.types()) == columns


def test_a_ragged_row_does_not_make_another_separator_win(pg):
    assert "line 4: the row has 3 cells" in pg.refusal("id,tags\n1,a;b\n2,c;d\n3,e;f,g\n")


def test_a_stray_quote_costs_one_row_however_far_the_next_is(pg):
    report = pg.load('id,v\n1,"a\n' + "2,b\n" * 50 + '3,5" nail\n', max_rejects=1)
    assert (report.rows_inserted, pg.column()[-1]) == (51, '5" nail')


def test_a_file_that_shares_no_column_with_the_table_is_refused(pg):
    pg.load(CLEAN, "caf\udce9.csv")
    assert "shares no column" in pg.refusal("Al,Oslo\nBo,Rome\n")


def test_two_separators_that_fit_equally_are_refused(pg):
    assert "`delimiter`" in pg.refusal("a,b;c\nx,y;z\n")


def test_text_that_does_not_decode_names_the_line(pg, small_chunks):
    content = ("id,dish\n" + "1,soup\n" * 200 + "2,crème\n").encode("cp1252")
    message = pg.refusal(content)
    assert "line 202" in message
    assert "`encoding`" in message
    assert "line 203" in pg.refusal(content + b"3,\x81\n", encoding="cp1252")
    assert "`encoding`" in pg.refusal("id,dish\n1,soup\n".encode("utf-16-le"))
    pg.load(content, encoding="cp1252")
    assert pg.column()[-1] == "crème"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n\n", "empty"),
        (gzip.compress(CLEAN.encode() * 50, mtime=0)[:-12], "cannot be unpacked"),
        (b"PK\x03\x04 cut short", "cannot be unpacked"),
        (b"<!DOCTYPE html><p>Sign in</p>", "web page"),
        (b'{"error": "denied"}', "JSON"),
        (b"a.csv".ljust(257, b"\0") + b"ustar\0", "tar"),
        pytest.param(
            zipped(**{"a.csv": CLEAN, "notes.txt": "About\nthis\n"}), "notes.txt", id="zip"
        ),
    ],
)
def test_what_is_not_a_table_is_refused(pg, content, cause):
    assert cause in pg.refusal(content)


def test_files_of_a_pattern_line_up_by_name_and_keep_their_own_lines(pg):
    pg.sql("create table t (id int, city text default 'none', n int)")
    pg.file("id,City\n1,Oslo\n", "a.csv")
    pg.file("id,City\n2,Rome\n", "b.csv")
    pg.file("N;ID\n7;3\n", "c.csv")
    pg.load(pg.folder / "*.csv")
    assert pg.rows() == [("1", "Oslo", None), ("2", "Rome", None), ("3", "none", "7")]
    pg.file("id,City\n4,Bern\n", "d.csv")
    pg.file("id,City\n5,Riga\nsix,Graz", "e.csv")
    assert 'e.csv, line 3, column "id": "six"' in pg.refusal(pg.folder / "*.csv")


@pytest.mark.parametrize("note", ["plain", '"two\nlines"', '"one, ""two""\nthree\nfour"'])
def test_a_clean_file_is_not_searched_for_extra_rows(pg, monkeypatch, note):
    monkeypatch.delattr("headrace.sources.layout.extra_rows.find_extra_rows")
    report = pg.load("id,note,n\n" + "".join(f"{i},{note},{i}.5\n" for i in range(50)))
    assert report.rows_inserted == 50


def test_only_the_lines_that_are_loaded_need_to_decode(pg):
    assert "line 2" in pg.refusal(b"Made by Acme\nday,n\xae\n2026-01-01,1\n2026-01-02,2\n")
    assert "line 4" in pg.refusal(b"Made by Acme\xae\nday,n\n2026-01-01,1\n2026-01-02,\xae\n")
    pg.load(b"Made by Acme\xae\nday,n\n2026-01-01,1\n2026-01-02,2\n")
    assert pg.rows() == [("2026-01-01", "1"), ("2026-01-02", "2")]


def test_a_refused_encoding_also_tells_what_the_file_needs_next(pg):
    content = "day,café\n01/02/2026,1\n03/04/2026,2\n".encode("cp1252")
    message = pg.refusal(content)
    assert "`encoding`" in message
    assert "`date_order`" in message
    assert "needs more" not in pg.refusal(content, date_order="dmy")
    assert "needs more" not in pg.refusal("id,dish\n1,soup\n".encode("utf-16-le"))
    pg.load(content, encoding="cp1252", date_order="dmy")
    assert pg.column(0) == ["2026-02-01", "2026-04-03"]
