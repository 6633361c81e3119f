"""An API to fetch with `for_each`, and the fixtures that load it."""

from urllib.parse import unquote

import pytest

import headrace
from rest.api_server import Reply, open_feed, page_of

MERGE = {"mode": "merge", "key": "id"}
REPOS = {"values": [{"repo": name} for name in "abc"]}
SINCE = {"field": "at", "param": "since"}


class Tracker:
    """The issues of each repository, at /repos/NAME/issues, two to a page."""

    def __init__(self):
        self.issues = {"a": {}, "b": {}, "c": {}}
        self.trouble = lambda asked: None

    def put(self, repo, ids, day=1):
        self.issues[repo] |= {n: {"id": n, "at": f"2024-05-{day:02}T10:00:00Z"} for n in ids}

    def __call__(self, asked):
        issues = self.issues.get(unquote(asked.path.split("/")[2]))
        if issues is None:
            return Reply({"message": "Not Found"}, 404)
        rows = [row for row in issues.values() if row["at"] >= asked.query.get("since", "")]
        link = {"Link": f'<?page={asked.page + 1}>; rel="next"'}
        reply = Reply(page_of(asked, rows, 2), headers=link if len(rows) > asked.page * 2 else {})
        return self.trouble(asked) or reply


@pytest.fixture
def tracker(api):
    tracker = Tracker()
    tracker.put("a", [1, 2, 3], day=3)
    tracker.put("b", [4], day=9)
    tracker.server = api(tracker)
    return tracker


@pytest.fixture
def load(tracker, dsn):
    def load(for_each=REPOS, options=MERGE, **settings):
        defaults = {"path": "/repos/{repo}/issues", "pagination": {"type": "link_header"}}
        with open_feed(tracker.server.url, for_each=for_each, **defaults | settings) as feed:
            return headrace.load(feed, "issues", dsn, **options)

    return load


def issues(db):
    return db.execute("select repo, id from issues order by id").fetchall()


def read(url, **settings):
    with open_feed(url, **settings) as feed:
        return list(feed.records())
