"""A run of many requests that is killed at any one of them."""

import subprocess
import sys

from rest.api_server import page_of

PIPELINE = """\
source:
  url: URL
  path: /{shop}
  for_each: {values: [{shop: a}, {shop: b}]}
  records: data
  total: total
  pagination: {type: page, start: 1}
  incremental: {field: version, param: since, lookback: 0}
target: {table: orders, mode: history, key: [shop, id]}
"""


def test_a_killed_run_leaves_rows_and_cursors_for_the_next_to_finish(api, dsn, db, tmp_path):
    orders = {shop: [{"id": 0, "version": 1}] for shop in "ab"}
    process, fatal_request = None, 0

    def answer(asked):
        if len(server.asked) >= fatal_request > 0:
            process.kill()
        since = int(asked.query.get("since", 0))
        rows = [row for row in orders[asked.path[1:]] if row["version"] >= since]
        return {"data": page_of(asked, rows, 3), "total": len(rows)}

    def run():
        nonlocal process
        server.asked.clear()
        command = [sys.executable, "-m", "headrace", "run", tmp_path / "p.yaml", "--to", dsn]
        process = subprocess.Popen(command)
        return process.wait()

    def stored():
        return db.execute("select shop, id from orders order by 1, 2").fetchall()

    server = api(answer)
    (tmp_path / "p.yaml").write_text(PIPELINE.replace("URL", server.url))
    assert run() == 0
    for rows in orders.values():
        rows += [{"id": n, "version": 9 - n} for n in range(1, 5)]  # The newest come first.
    for fatal_request in range(1, 5):  # noqa: B007
        assert run() == -9
        assert stored() == [("a", 0), ("b", 0)]
    fatal_request = 0
    assert (run(), len(server.asked)) == (0, 8)  # Each shop has two pages, read twice.
    assert stored() == [(shop, n) for shop in "ab" for n in range(5)]
