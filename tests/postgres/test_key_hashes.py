"""Keys count as distinct only if they are, however many of their hashes had to go to disk."""

import random

import pyarrow as pa
import pytest

from headrace.postgres import key_hashes
from headrace.scratch import scratch_files


def are_distinct(keys, batch_rows):
    with scratch_files() as spool:
        hashes = key_hashes.KeyHashes(["id"], spool)
        for start in range(0, len(keys), batch_rows):
            batch = keys[start : start + batch_rows]
            hashes.add({"id": pa.array(batch)}, len(batch))
        return hashes.are_distinct()


@pytest.mark.parametrize("rows_in_memory", [1, 20, 100, 1000])
@pytest.mark.parametrize("spell", [int, lambda n: f"{n}-{'x' * (n % 20)}", "customer-{:08}".format])
def test_one_repeat_is_found_wherever_it_lies(monkeypatch, rows_in_memory, spell):
    monkeypatch.setattr(key_hashes, "_ROWS_IN_MEMORY", rows_in_memory)
    keys, rng = list(map(spell, range(200))), random.Random(rows_in_memory)
    assert are_distinct(keys, batch_rows=30)
    for position in [0, len(keys), *rng.sample(range(len(keys)), 8)]:
        repeated = [*keys[:position], rng.choice(keys), *keys[position:]]
        assert not are_distinct(repeated, batch_rows=rng.choice([13, 30]))
