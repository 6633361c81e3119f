"""Random sequences of loads give the model's table, or a refusal that changes nothing.

HEADRACE_SEQUENCES=100 runs that many seeds of each kind.
"""

import copy
import csv
import gzip
import io
import json
import os
import random
from collections import Counter
from itertools import count, groupby

import pytest

import headrace
from loader import sequence_model as model
from loader.sequence_model import Content, MustRefuse, flat
from support.dumps import dump_and_restore
from support.feeds import ListFeed

SEEDS = range(int(os.environ.get("HEADRACE_SEQUENCES", "3")))
STEPS = 14
CHILDREN = {"key": "id", "children": {"lines": "lines"}}
CHANGES = {"key": "id", "newest": "at", "deleted_when": {"op": "D"}, "exclude": ["op"]}


class Writer:
    """Makes up records whose keys and nesting change, and writes them in changing shapes."""

    def __init__(self, seed, options):
        self.rng, self.has_lines, self.serial = (
            random.Random(f"records {seed}"),
            "children" in options,
            count(1),
        )
        self.shapes = ["array", "lines", "wrapper", "columns", "rows", "csv", "csv"]
        if self.has_lines:
            self.shapes = self.shapes[:3]
        elif options["mode"] in ("merge", "history"):
            # A missing column means one thing in CSV and another in JSON, so a pattern has one.
            self.shapes = ["csv"] if seed % 2 else self.shapes[:5]
        # Here each change gives all of its row, as a JSON record does.
        self.always = ["qty", "buyer", "buyer_name", "buyer_city", "note"] * ("newest" in options)

    def record(self, **given):
        rng = self.rng
        optional = {
            "qty": rng.choice([1, 7, 2.5, None]),
            "buyer": rng.choice([{"name": "Ann"}, {"name": "Bo", "city": "Oslo"}, "cus_7", None]),
            "note": rng.choice(["a, b", 'say "hi"', None]),
        }
        if self.has_lines:
            optional["lines"] = [{"sku": rng.choice("abc")} for _ in range(rng.randrange(3))]
        members = [*given.items(), ("mark", f"m{next(self.serial)}")]
        members += [member for member in optional.items() if rng.random() < 0.6]
        return dict(rng.sample(members, len(members)))

    def content(self, records):
        shape = self.rng.choice(self.shapes)
        rows = list(map(flat, records)) if shape == "csv" else records
        keys = list(dict.fromkeys(key for row in rows for key in row))
        keys += [key for key in self.always if shape == "csv" and key not in keys]
        table = [keys, *([row.get(key) for key in keys] for row in rows)]
        if shape == "csv":
            csv.writer(out := io.StringIO()).writerows(table)
            return Content(out.getvalue(), records, keys)
        values = {
            "array": [records],
            "lines": records,
            "wrapper": [{"data": records, "count": len(records)}],
            "columns": [{key: [row.get(key) for row in rows] for key in keys}],
            "rows": [table],
        }
        return Content("\n".join(map(json.dumps, values[shape])), records)


class Sequence:
    """One table, and the upkeep that must make no difference to it."""

    def __init__(self, pg, seed, options):
        pg.reset()
        self.pg, self.rng, self.options = pg, random.Random(seed), options
        self.writer = Writer(seed, options)
        self.table, self.log = "t", [f"seed {seed}"]

    def run(self, source, **options):
        self.log.append(f"load {options}")
        return headrace.load(source, self.table, self.pg.dsn, **self.options | options)

    def stored(self, table=None):
        table = table or self.table
        if self.pg.sql("select to_regclass(%s)", table) == [(None,)]:
            return []
        return [flat(row) for (row,) in self.pg.sql(f"select to_jsonb(t) from {table} t")]

    def rows(self):
        """The rows, each with its children as the array that they came from."""
        rows, lines = self.stored(), self.stored("lines")
        for row in rows:
            own = [line for line in lines if line["parent_id"] == row["id"]]
            own.sort(key=lambda line: line["position"])
            assert [line["position"] for line in own] == list(range(1, len(own) + 1))
            row["lines"] = [{"sku": line["sku"]} for line in own]
        assert sum(len(row["lines"]) for row in rows) == len(lines)
        return list(map(flat, rows))

    def check(self, expected):
        def spelled(rows):
            return sorted(json.dumps(row, sort_keys=True) for row in rows)

        assert spelled(self.rows()) == spelled(expected), "\n".join(self.log)

    def upkeep(self):
        choice = self.rng.choices(["rename", "rewrite", "restore"], [3, 3, 1])[0]
        self.log.append(choice)
        if choice == "rename":
            self.pg.sql(f"alter table {self.table} rename to {self.table}x")
            self.table += "x"
        elif choice == "rewrite":
            self.pg.sql(f"vacuum full {self.table}")
        else:
            dump_and_restore(self.pg)

    def truncate(self):
        self.log.append("truncate")
        self.pg.sql(f"truncate {self.table}" + ", lines" * ("children" in self.options))


class FileSequence(Sequence):
    def __init__(self, pg, seed, options, table_model):
        super().__init__(pg, seed, options)
        self.model, self.folder, self.outcomes = table_model, {}, Counter()
        self.root, self.days, self.late_days = pg.folder / str(seed), count(1), []
        for name in ("in", "old"):
            (self.root / name).mkdir(parents=True)

    def put(self, path, content):
        self.log.append(f"{path}: {content.text}")
        data = content.text.encode()
        if path.endswith(".gz"):
            data = gzip.compress(data, mtime=len(self.log))
        (self.root / path).write_bytes(data)
        self.folder[path] = content

    def take(self, path):
        self.log.append(f"{path} goes")
        (self.root / path).unlink()
        return self.folder.pop(path)

    def new_content(self):
        rng, merges = self.rng, self.options["mode"] == "merge"
        ids = [rng.randint(1, 4) if merges else next(self.writer.serial) for _ in range(3)]
        records = [self.writer.record(id=n, day=rng.randint(1, 6)) for n in ids]
        return self.writer.content(records[: rng.randint(1, 3)])

    def arrive(self):
        if self.late_days and self.rng.random() < 0.5:
            day = self.late_days.pop()
        else:
            if self.rng.random() < 0.3:
                self.late_days.append(next(self.days))
            day = next(self.days)
        self.put(f"in/day{day}.txt", self.new_content())

    def change_the_folder(self):
        actions = ["arrive", "correct", "send again", "move", "pack", "remove", "copy"]
        may_copy = isinstance(self.model, model.Appends)
        action = self.rng.choices(actions, [5, 2, 1, 1, 1, 1, may_copy])[0]
        path = self.rng.choice(sorted(self.folder))
        if action == "correct":
            self.put(path, self.new_content())
        elif action == "send again":
            self.put(path, self.take(path))
        elif action == "move" and path.startswith("in/"):
            self.put(path.replace("in/", "old/"), self.take(path))
        elif action == "pack" and not path.endswith(".gz"):
            self.put(path + ".gz", self.take(path))
        elif action == "remove" and len(self.folder) > 1:
            self.take(path)
        elif action == "copy":
            self.put(f"in/day{next(self.days)}.txt", self.folder[path])
        else:
            self.arrive()

    def change_the_table(self):
        actions = ["upkeep", "truncate", "refill", "recreate"]
        action = self.rng.choices(actions, [5, 1, 1, "children" not in self.options])[0]
        if action == "upkeep":
            self.upkeep()
        elif action == "truncate":
            self.truncate()
            self.model.truncate()
        elif action == "refill":
            self.truncate()
            self.log.append("a row by hand")
            self.pg.sql(f"insert into {self.table} (id, day) values (0, 0)")
            self.model.truncate_and_insert({"id": 0, "day": 0})
        else:
            self.log.append("recreate")
            self.pg.sql(f"""create table copy as table {self.table}; drop table {self.table};
                            alter table copy rename to {self.table}""")
            self.model.recreate_with_its_rows()

    def load(self, **options):
        """Load the pattern. Where the rules call for a refusal, follow its advice."""
        after, remedy = copy.deepcopy(self.model), None
        try:
            after.load(self.folder, self.options | options)
        except MustRefuse as refusal:
            remedy = refusal.remedy
        try:
            self.run(self.root / "*/day*", **options)
        except headrace.Refused as refusal:
            self.log.append(str(refusal))
            self.check(self.model.rows)
            if remedy and all(f"`{option}`" in refusal.hint for option in remedy):
                self.outcomes["refused by the rules"] += 1
                self.load(**options | remedy)
            else:
                # The table starts over, so that one refusal does not stop every later step.
                self.outcomes["refused otherwise"] += 1
                print(*self.log, sep="\n")
                self.pg.reset()
                self.model.truncate()
                self.load(**options)
            return
        assert remedy is None, "\n".join([*self.log, f"was not refused, naming {remedy}"])
        self.outcomes["loaded"] += 1
        self.model = after
        self.check(after.rows)

    def play(self):
        self.arrive()
        self.load()
        for _ in range(STEPS):
            if self.rng.random() < 0.25:
                self.change_the_table()
            else:
                self.change_the_folder()
                if self.rng.random() < 0.3:
                    self.arrive()
            # A replace would not ask about a re-created table, whose columns then stay its owner's.
            may_replace = isinstance(self.model, model.Appends) and not self.model.remedy_for_doubt
            self.load(**{"mode": "replace"} if may_replace and self.rng.random() < 0.1 else {})
        return self.outcomes


@pytest.mark.parametrize(
    ("table_model", "options"),
    [
        (model.Appends, {"mode": "append"}),
        (model.Merges, {"mode": "merge", "key": "id"}),
        (model.Merges, {"mode": "merge", **CHILDREN}),
        (model.Slices, {"mode": "replace", "within": ["day"], "slice_files": "all"}),
        (model.Slices, {"mode": "replace", "within": ["day"], "slice_files": "all", **CHILDREN}),
    ],
    ids=["append", "merge", "merge with children", "slices", "slices with children"],
)
def test_files_give_the_models_table_or_a_refusal(pg, table_model, options):
    plays = (FileSequence(pg, seed, options, table_model()).play() for seed in SEEDS)
    outcomes = sum(plays, Counter())
    assert outcomes["refused by the rules"] <= 0.4 * outcomes["loaded"]
    assert outcomes["refused otherwise"] <= 0.02 * outcomes["loaded"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("table_model", "options"),
    [
        (model.latest_rows, {"mode": "merge", **CHANGES}),
        (model.latest_rows, {"mode": "merge", **CHANGES, **CHILDREN}),
        (model.all_versions, {"mode": "history", **CHANGES}),
    ],
    ids=["merge", "merge with children", "history"],
)
def test_ordered_changes_give_one_table_in_any_order_and_split(pg, table_model, options, seed):
    sequence = Sequence(pg, seed, options)
    rng, writer = sequence.rng, sequence.writer
    changes = [writer.record(id=rng.randint(1, 3), at=at, op=rng.choice("UUD")) for at in range(12)]
    waiting = rng.sample([*changes, *rng.sample(changes, 3)], 15)  # Some are sent twice.
    arrived = []
    while waiting:
        size = rng.randint(1, 5)
        part, waiting = waiting[:size], waiting[size:]
        arrived += part
        pg.file(text := writer.content(part).text, f"part{len(arrived)}.txt")
        sequence.log.append(text)
        sequence.run(pg.folder / "part*")
        sequence.check(table_model(arrived))
        if rng.random() < 0.2:
            sequence.upkeep()
    sequence.check(table_model(changes))


def partial_change(rng, at, columns):
    lines = [{"sku": rng.choice("abc")} for _ in range(rng.randrange(3))]
    values = {"qty": at, "name": f"n{at}", "state": f"s{at}", "lines": lines}
    cells = {name: values[name] if rng.random() < 0.8 else None for name in columns}
    return {"id": rng.randint(1, 3), "at": at, "op": rng.choice("UUUD"), **cells}


def csv_of(changes):
    cells = ([json.dumps(c) if isinstance(c, list) else c for c in x.values()] for x in changes)
    csv.writer(out := io.StringIO()).writerows([changes[0].keys(), *cells])
    return out.getvalue()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("defaults", [{}, {"state": "new"}], ids=["our table", "own table"])
@pytest.mark.parametrize(
    ("table_model", "options"),
    [
        (model.latest_cells, {"mode": "merge", **CHANGES}),
        (model.latest_cells, {"mode": "merge", **CHANGES, **CHILDREN}),
        (model.all_versions_of_cells, {"mode": "history", **CHANGES}),
    ],
    ids=["merge", "merge with children", "history"],
)
def test_so_do_changes_that_lack_columns(pg, table_model, options, defaults, seed):
    sequence = Sequence(pg, seed, options)
    rng, numbers = sequence.rng, count()
    if defaults:
        pg.sql("create table t (id int, at int, qty int, name text, state text default 'new')")
    names = ["qty", "name", "state", "lines"][: 4 if "children" in options else 3]
    headers = [rng.sample(names, rng.randint(0, len(names))) for _ in range(rng.randint(2, 4))]
    changes = [partial_change(rng, at, rng.choice(headers)) for at in range(18)]
    waiting = rng.sample([*changes, *rng.sample(changes, 4)], 22)  # Some are sent twice.
    if seed % 2:
        waiting.sort(key=list)  # Each header then has loads to itself before the next appears.
    arrived = []
    while waiting:
        size = rng.randint(1, 6)
        part, waiting = waiting[:size], waiting[size:]
        arrived += part
        for _, alike in groupby(sorted(part, key=list) if rng.random() < 0.5 else part, list):
            pg.file(text := csv_of(list(alike)), f"part{next(numbers)}.csv")
            sequence.log.append(text)
        # A first load takes an array that no header has for a typing error.
        may_name_it = len(arrived) > len(part) or any("lines" in change for change in part)
        sequence.run(pg.folder / "part*", **{} if may_name_it else {"children": {}})
        sequence.check(table_model(arrived, defaults))
        if rng.random() < 0.1:
            sequence.upkeep()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_incremental_api_is_mirrored_whatever_becomes_of_the_table(pg, seed):
    sequence = Sequence(pg, seed, {"mode": "merge", **CHILDREN})
    rng, feed, current = sequence.rng, ListFeed([], cursor_field="at"), {}
    for hour in range(10, 18):
        for number in rng.sample(range(1, 6), 2):
            current[number] = sequence.writer.record(id=number, at=f"2026-01-01T{hour}:00:00")
        feed.records = list(current.values())
        sequence.log.append(json.dumps(feed.records))
        sequence.run(feed)
        sequence.check(map(flat, feed.records))
        if rng.random() < 0.4:
            rng.choice([sequence.upkeep, sequence.truncate])()
