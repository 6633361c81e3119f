"""A merge `within` a column that holds the name of each row's file."""


def test_an_unchanged_row_passes_to_the_file_that_has_it_now(pg):
    options = {"mode": "merge", "key": "id", "delete_missing": True, "within": ["f"]}
    for name, rows in (("a1", "1,a\n2,b\n"), ("a2", "1,a\n"), ("a1", "2,b\n")):
        pg.file(f"id,v\n{rows}", f"{name}.csv")
        pg.load(pg.folder / "a*", add={"f": {"from": "file"}}, **options)
    assert pg.rows("id") == [("1", "a", "a2.csv"), ("2", "b", "a1.csv")]
