"""Searches that take turns. It is the one way in which they are combined."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from psokit.arrays import Saved
from psokit.problem.trials import Trials
from psokit.search.protocol import Search
from psokit.search.task import Task

_ENDED = ""  # in place of a member's name


class Turns(Search):
    """Named members, of which `ask` chooses one. Each result goes to the member that asked for it.

    Given results go to them all. The `inner` search is the member that was last asked.
    """

    keeps: ClassVar[tuple[str, ...]] = ("spent", "_member_starts")
    usual: ClassVar[str] = ""
    """A member that never ends, and takes every result that no other awaits. Its trials need no
    record, which saves time. Once it has begun, it is always the `inner` search."""

    def __init__(self, task: Task, rng: Generator, algorithms: Mapping[str, Any] = {}) -> None:
        """`algorithms` holds an `Algorithm` under each member's name."""
        super().__init__(task, rng)
        self.members: dict[str, Search] = {}
        """Those that have begun and not ended."""
        self.spent: dict[str, int] = {}
        """The evaluations of each member, for those that have had any, but the `usual` one."""
        self.algorithms = algorithms
        self._member_starts: dict[str, Saved] = {}
        self._owners: dict[int, str] = {}  # of the trials that are out, by id

    def ask_member(self, name: str, room: float) -> Trials | None:
        """A member's trials. It begins now if it has not yet."""
        member = self.members.get(name) or self.begin(name)
        trials = member.ask(room)
        if trials is not None and name != self.usual:
            self._owners.update(dict.fromkeys(trials.ids.tolist(), name))
            self.inner = self.members.get(self.usual, member)
        return trials

    def learn(self, name: str, trials: Trials) -> None:
        """Take note of results that a member has just been told. Given ones have the name ""."""

    def awaits(self, name: str) -> bool:
        """Whether any of a member's trials are out. It is not known for the `usual` one."""
        return name in self._owners.values()

    def begin(self, name: str, **start: Any) -> Search:
        """Open a member, or open it anew. The keywords change its task, as `x0=` does."""
        self.end(name)
        self._member_starts[name] = start
        member = self.members[name] = self.open_member(name, **start)
        self.inner = self.members.get(self.usual, member)
        return member

    def open_member(self, name: str, **start: Any) -> Search:
        """Override it for members that are no algorithms. A resume calls it again."""
        return self.algorithms[name].open(self.task.for_member(name, **start), self.rng)  # type: ignore[no-any-return]

    def end(self, name: str) -> None:
        """Close a member. The results of its trials that are still out count as given ones."""
        if (member := self.members.pop(name, None)) is not None:
            member.close()
            del self._member_starts[name]
            self._owners = {k: _ENDED if own == name else own for k, own in self._owners.items()}

    def tell(self, trials: Trials) -> None:
        owners = self._owners
        if trials.source == "given":
            self._pass_on(_ENDED, trials)
        elif not owners and (usual := self.members.get(self.usual)):
            usual.tell(trials)
            self.learn(self.usual, trials)
        else:
            names = [owners.pop(key, self.usual) for key in trials.ids.tolist()]
            distinct = dict.fromkeys(names)
            for name in distinct:
                self._pass_on(name, trials[np.equal(names, name)] if len(distinct) > 1 else trials)

    def _pass_on(self, name: str, trials: Trials) -> None:
        if name in self.members:
            if trials.source == "evaluated" and name != self.usual:
                self.spent[name] = self.spent.get(name, 0) + trials.size
            self.members[name].tell(trials)
        elif trials.source != "abandoned":
            trials = trials.as_given()
            for member in self.members.values():
                member.tell(trials)
        self.learn(name, trials)

    @property
    def wants_residuals(self) -> bool:
        return any(member.wants_residuals for member in self.members.values())

    def _save_inner(self) -> Any:
        turn = next((name for name, each in self.members.items() if each is self.inner), None)
        members = {name: member.save() for name, member in self.members.items()}
        return {"turn": turn, "members": members, "owners": [*self._owners.items()]}

    def _load_inner(self, saved: Any) -> None:
        self.close()
        self.members, self._owners = {}, dict(saved["owners"])
        for name, state in saved["members"].items():
            self.members[name] = self.open_member(name, **self._member_starts[name])
            self.members[name].load(state)
        self.inner = self.members.get(saved["turn"])

    def close(self) -> None:
        for member in self.members.values():
            member.close()
