import pytest


@pytest.mark.parametrize(
    "texts",
    [["ab", "cd"], ["é", "ab"], ["a", "bcd"], ["ab", None, "abcd"], ["", ""], ["x" * 65] * 2],
)
def test_texts_arrive_whole_whether_or_not_they_have_one_width(pg, texts):
    pg.load([{"id": n, "a": text, "b": [n], "c": text} for n, text in enumerate(texts)])
    assert pg.sql("select id, a, b, c from t order by id") == [
        (n, text, [n], text) for n, text in enumerate(texts)
    ]
