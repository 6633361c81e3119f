"""Convert batches under their tables' plans, while each adds to the evidence for those plans."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple, TypeVar

from headrace.errors import Refused
from headrace.loader.table_batch import BatchGroup
from headrace.schema.convert import Converted, convert
from headrace.schema.plan import Plan
from headrace.schema.planner import Planner
from headrace.schema.profile import ProfileRequest, profile_batch

Output = TypeVar("Output")


class PlanChanged(Exception):
    """The source has turned out to need another plan than the one that it is being written by."""


class ConvertedGroup(NamedTuple):
    group: BatchGroup
    position: int  # How many rows the source has before this batch.
    converted: list[Converted]  # One for each table.


class Inference:
    """Shows each batch of a source to the planners once, however often the source is read."""

    def __init__(self, planners: Sequence[Planner]) -> None:
        self._planners = planners
        self.is_complete = False
        self._sample: BatchGroup | None = None
        self._in_flight: deque[BatchGroup] = deque()  # These are being converted in the thread.

    def sample(self, group: BatchGroup) -> None:
        """Take in the first batch, so that a first plan can be made."""
        if not self.is_complete:
            self._profile(group)
            self._sample = group

    def complete(self, rest: Iterable[BatchGroup]) -> None:
        """Take in whatever has not been seen yet. `rest` is what is left of the first reading."""
        if not self.is_complete:
            for group in chain(self._in_flight, rest):
                if group is not self._sample:
                    self._profile(group)
        self._in_flight.clear()
        self.is_complete, self._sample = True, None

    def _profile(self, group: BatchGroup) -> None:
        for planner, part in zip(self._planners, group, strict=True):
            planner.register(part.batch)
            requests = planner.profile_requests(part.batch)
            planner.record_profiles(
                part.batch, profile_batch(part.batch, requests, planner.options)
            )

    def convert(
        self,
        groups: Iterable[BatchGroup],
        plans: Sequence[Plan],
        then: Callable[[ConvertedGroup], Output],
    ) -> Iterator[Output]:
        """Convert and run `then` in a thread. Raises PlanChanged if a plan proves wrong."""
        planners = self._planners

        def work(
            group: BatchGroup,
            position: int,
            requests: list[list[ProfileRequest | None]],
            plans: Sequence[Plan],
        ) -> tuple[ConvertedGroup, Output]:
            jobs = zip(group, requests, plans, planners, strict=True)
            converted = [
                convert(part.batch, asked, plan, p.options) for part, asked, plan, p in jobs
            ]
            done = ConvertedGroup(group, position, converted)
            return done, then(done)

        pending: deque[Future[tuple[ConvertedGroup, Output]]] = deque()
        position = 0
        with ThreadPoolExecutor(1, "headrace-converter") as thread:
            for group in groups:
                self._in_flight.append(group)
                pairs = list(zip(planners, group, strict=True))
                if sum(planner.register(part.batch) for planner, part in pairs):
                    plans = self._renewed(plans)
                requests = [planner.profile_requests(part.batch) for planner, part in pairs]
                pending.append(thread.submit(work, group, position, requests, plans))
                position += group[0].batch.size
                while len(pending) > 1 or (pending and pending[0].done()):
                    yield self._accept(*pending.popleft().result(), plans)
            while pending:
                yield self._accept(*pending.popleft().result(), plans)
        self.is_complete = True

    def _accept(self, done: ConvertedGroup, output: Output, plans: Sequence[Plan]) -> Output:
        group = self._in_flight.popleft()
        if self.is_complete:
            return output
        tables = list(zip(self._planners, group, done.converted, plans, strict=True))
        if group is not self._sample and sum(
            planner.record_profiles(part.batch, converted.profiles)
            for planner, part, converted, _ in tables
        ):
            self._renewed(plans)
        for planner, _, converted, plan in tables:
            # NA is an empty key among numbers, but a good one if the column turns out to be text.
            names = {fault.plan.name for fault in converted.faults}
            if any(map(planner.is_inferred, names.intersection([*plan.added, *plan.retyped]))):
                raise PlanChanged
        return output

    def _renewed(self, plans: Sequence[Plan]) -> list[Plan]:
        """The same plans, now knowing the latest headers too."""
        try:
            renewed = [planner.plan() for planner in self._planners]
        except Refused:  # Later values may yet settle what is unclear now.
            raise PlanChanged from None
        if renewed != list(plans) or any(map(_moves_a_header, plans, renewed)):
            raise PlanChanged
        return renewed


def _moves_a_header(old: Plan, new: Plan) -> bool:
    """Two headers may have swapped their columns, which leaves the plans equal."""
    return old.layouts is not new.layouts and any(
        new.layouts[key].get(header, name) != name
        for key, columns in old.layouts.items()
        for header, name in columns.items()
    )
