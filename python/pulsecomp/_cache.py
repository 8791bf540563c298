"""Keeps the plans of functions such as `compress`, so that a repeated call does not plan again."""

import threading
from collections.abc import Callable
from typing import Generic, ParamSpec, TypeVar

Plan = TypeVar("Plan")
Arguments = ParamSpec("Arguments")


class PlanCache(threading.local, Generic[Plan]):
    """The calling thread's last few plans, newest first.

    A key says what its plan was made from. Keys are compared and never hashed, so a key may hold a
    dictionary, and a long reference is read only once.
    """

    KEPT = 4

    def __init__(self) -> None:
        self._entries: list[tuple[object, Plan]] = []

    def find(self, key: object) -> Plan | None:
        """Return the plan that is kept under `key`, if there is one."""
        entries = self._entries
        for index, (known, plan) in enumerate(entries):
            if known == key:
                if index:
                    entries.insert(0, entries.pop(index))
                return plan
        return None

    def add(
        self,
        key: object,
        make: Callable[Arguments, Plan],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Plan:
        """Make, keep and return a plan. The oldest goes first, to free its memory for this one."""
        del self._entries[self.KEPT - 1 :]
        plan = make(*arguments, **keywords)
        self._entries.insert(0, (key, plan))
        return plan
