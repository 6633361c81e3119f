import tracemalloc

import pytest

from headrace.sources.csv_grammar import grammar_of


def test_another_quote(pg):
    pg.load("id,v\n1,'Lin, B'\n2,'it''s'\n3,\"x\"\n", quote="'")
    assert pg.column() == ["Lin, B", "it's", '"x"']


def test_padding_after_a_closing_quote_is_no_fault(pg):
    pg.load('id,paid,v\n1,"1,250.50"\t,"x" \n')
    assert pg.rows() == [("1", "1250.50", "x ")]


def test_an_escape_applies_only_to_quotes_separators_and_itself(pg, small_chunks):
    rows = '1,"say \\"hi\\""\n2,C:\\new\n3,a\\,b\n4,"end\\\\"\n5,"x""y"\n'
    assert "`escape`" in pg.refusal("id,v\n" + rows)
    pg.load("id,v\n" + rows * 20, escape="\\")
    assert pg.column() == ['say "hi"', "C:\\new", "a,b", "end\\", 'x"y'] * 20


def test_short_rows_are_padded_in_place(pg):
    content = 'a,b,c\n1,x,p\n2\n3,"y\nz"\n4,w,q\n\nSource: a survey\n'
    assert "`short_rows`" in pg.refusal(content)
    pg.load(content, short_rows="pad")
    assert pg.rows() == [("1", "x", "p"), ("2", None, None), ("3", "y\nz", None), ("4", "w", "q")]
    assert "4 cells" in pg.refusal("a,b,c\n1,x,p\n2,y,q,r\n", "b.csv", short_rows="pad")


def test_nuls_are_dropped_on_request(pg):
    pg.load("id,v\n1\0,a\0b\n\0\0\0", nul="drop")
    assert pg.sql("select * from t") == [(1, "ab")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,Cy,1,250.00", "split at its comma"),
        ("3,'Lin, B',5", "`quote`"),
        ("3,a\\,b,5", "`escape`"),
    ],
)
def test_a_misread_row_is_not_offered_to_max_rejects(pg, row, cause):
    message = pg.refusal("id,name,paid\n" + "1,Ann,5\n" * 300 + f"{row}\n")
    assert cause in message
    assert "max_rejects" not in message


def test_a_cell_dense_with_quotes_is_checked_in_bounded_memory():
    data = b'1,"' + b'""\n' * (10 << 20) + b'"\n2,"open\n'
    grammar = grammar_of(",", False, '"', None)
    tracemalloc.start()
    try:
        assert grammar.sound_length(data, len(data)) == len(data) - 8
        assert grammar.sound_run(data, 0, 4 << 20) == 0
        assert tracemalloc.get_traced_memory()[1] < 150 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_escaped_line_break_is_a_line_break(pg, small_chunks, quote, end):
    values = [f"one{end}two", f"{end}{end}x", f"ends{end}", f"a\\{end}b", "dir\\"] * 30
    cells = [quote + v.replace("\\", "\\\\").replace(end, f"\\{end}") + quote for v in values]
    rows = [f"{i},{cell},{cell}{end}" for i, cell in enumerate(cells)]
    pg.load(f"id,v,w{end}{''.join(rows)}", escape="\\")
    assert pg.rows() == [(str(i), value, value) for i, value in enumerate(values)]


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_an_escape_that_ends_a_file_stays(pg, end):
    for name in "ab":
        pg.file(f"id,v\n1,{name}\\{end}", f"{name}.csv")
    pg.load(pg.folder / "*.csv", escape="\\")
    assert pg.column() == ["a\\", "b\\"]


def test_a_short_row_keeps_the_line_break_that_ends_it(pg):
    pg.load("id,v,w\n1,a,b\n2,c\\\n\n3,d,e\n", escape="\\", short_rows="pad")
    assert pg.column(1) == ["a", "c\n", "d"]


def test_a_backslash_that_ends_a_line_is_named_as_the_cause_of_a_bad_row(pg):
    assert "set `escape`" in pg.refusal("id,v,n\n1,a,5\n2,b\\\nc,6\n3,d,7\n")
    message = pg.refusal("id,v\n1,a\n2,x\\\ny\n3,C:\\\n4,b\n", escape="\\")
    assert "line 5" in message
    assert "joins the next line" in message


def test_mysql_escapes_only_the_second_half_of_a_windows_line_break(pg):
    pg.load("name\tnote\nAnn\tone\r\\\ntwo\nBo\tx\n", escape="\\")
    assert pg.rows() == [("Ann", "one\r\ntwo"), ("Bo", "x")]
