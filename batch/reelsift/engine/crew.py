"""The workers of a run as they come and go. Each is checked first, and holds one call at a time."""

import queue
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from reelsift.engine.admission import Admission, Interview
from reelsift.engine.calls import Call
from reelsift.engine.lease import Dismissed, Lease
from reelsift.engine.progress import say
from reelsift.errors import ReelsiftError

if TYPE_CHECKING:
    from reelsift.engine.link import Link, Listed

_POLL_S, _POLL_S_A_WORKER = 0.5, 0.01  # the list grows with the workers, so it is read less often
_STRAGGLERS_S = 60.0  # after the first worker is ready, the rest count as having joined late
_SILENT_S = 10.0  # a worker unheard for this long before it went was cut off, and not killed
_FALSE_STARTS = 3  # for each worker, before it is clear that none will pass its checks


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a call whose worker died, left or fell silent."""

    worker: str
    crashed: bool  # the call may be to blame
    was_silent: bool


@dataclass(eq=False)
class _Member:
    address: str
    listed: "Listed"
    lease: Lease | None
    heard_at: float = field(default_factory=time.monotonic)
    interview: Interview | None = None
    answers: list[Any] = field(default_factory=list)  # to the crew's preparations
    future: Any = None
    tag: object = None  # of the call in hand, unless that is a check


class Crew:
    def __init__(
        self, link: "Link", admission: Admission | None, silence_s: float, no_worker_s: float
    ) -> None:
        """`admission` is for workers that we did not start."""
        self._link, self._admission = link, admission
        self._silence_s, self._no_worker_s = silence_s, no_worker_s
        self._members: dict[str, _Member] = {}
        self._idle: dict[str, _Member] = {}
        self._refused: set[str] = set()
        self._silent: dict[str, float] = {}  # the last heartbeat of each that was given up
        self._preparations: list[Callable[[], Any]] = []
        self._outcomes: queue.SimpleQueue[tuple[_Member, Any, Any]] = queue.SimpleQueue()
        self._ended: list[tuple[Any, Any]] = []
        self._next_poll = 0.0
        self._empty_since: float | None = None
        self._is_mustering = self._has_noted_threads = False
        self._false_starts = self._most = 0

    @property
    def size(self) -> int:
        return len(self._members)

    def muster(self, preparation: Callable[[], Any] | None = None) -> dict[str, Any]:
        """Wait for the workers to pass their checks, now with this one too. One failure raises."""
        if preparation:
            self._preparations.append(preparation)
            for member in [self._idle.pop(address) for address in list(self._idle)]:
                self._advance(member)
        self._is_mustering, deadline = True, float("inf")
        try:
            while not (self._idle and len(self._idle) == len(self._members)):
                if self._idle:
                    deadline = min(deadline, time.monotonic() + _STRAGGLERS_S)
                    if time.monotonic() >= deadline:
                        break
                self._listen()
        finally:
            self._is_mustering = False
        return {address: m.answers[-1] for address, m in self._idle.items() if preparation}

    def has_idle(self) -> bool:
        self._poll()
        return bool(self._idle)

    def start(self, work: Callable[[], Any], tag: object) -> None:
        member = self._idle.popitem()[1]
        member.tag = tag
        self._send(member, Call(work, member.lease))

    def collect(self) -> list[tuple[Any, Any]]:
        """After a short wait, the tag of each call that has ended and its result, error or loss."""
        if not self._ended:
            self._listen()
        ended, self._ended = self._ended, []
        return ended

    def _send(self, member: _Member, call: Call) -> None:
        def ended(future: Any, outcome: Any) -> None:
            self._outcomes.put((member, future, outcome))

        member.future = self._link.start(member.address, call, ended)

    def _listen(self) -> None:
        self._poll()
        with suppress(queue.Empty):
            self._receive(*self._outcomes.get(timeout=_POLL_S))
            while True:
                self._receive(*self._outcomes.get_nowait())

    def _receive(self, member: _Member, future: Any, outcome: Any) -> None:
        if future is not member.future:
            return  # it was given up, and its call went to another
        member.future, result = None, self._link.unpack(outcome)
        future.release()
        if isinstance(result, Dismissed):
            self._drop(member)
        elif member.tag is None:
            self._advance(member, result)
        else:
            if self._admission and isinstance(result, ReelsiftError):
                result = type(result)(f"worker {member.listed.name}: {result}")
            self._ended.append((member.tag, result))
            member.tag = None
            self._advance(member)

    def _interview(self, member: _Member, is_new: bool = False) -> Interview:
        if self._admission and is_new:
            yield from self._admission.interview(member.lease, member.listed.memory_limit)
        while len(member.answers) < len(self._preparations):
            member.answers.append((yield self._preparations[len(member.answers)]))

    def _advance(self, member: _Member, answer: Any = None) -> None:
        """Send the next check that this worker has to pass, or count it as idle."""
        if not member.interview and len(member.answers) < len(self._preparations):
            member.interview = self._interview(member)
        try:
            if interview := member.interview:
                work = (interview.throw if isinstance(answer, Exception) else interview.send)(
                    answer
                )
        except StopIteration:
            member.interview, self._false_starts = None, 0
        except Exception as error:
            self._refuse(member, error)
            return
        if member.interview:
            self._send(member, Call(work))
        elif member.listed.is_running:
            self._idle[member.address] = member
        else:
            self._drop(member)  # it is enrolled again when it resumes

    def _refuse(self, member: _Member, error: Exception) -> None:
        if not self._admission:
            raise error
        is_ours = isinstance(error, ReelsiftError)
        message = f"worker {member.listed.name}: {error if is_ours else repr(error)}"
        if self._is_mustering:
            raise (type(error) if is_ours else ReelsiftError)(message) from None
        say(f"Note: not using {message}")
        member.interview = None
        self._drop(member)
        self._refused.add(member.address)

    def _drop(self, member: _Member) -> None:
        del self._members[member.address]
        self._idle.pop(member.address, None)
        if member.future:
            member.future.release()
        member.future = None
        crashed = member.lease.revoke() if member.lease else True
        if member.tag is not None:
            was_silent = time.monotonic() - member.heard_at > _SILENT_S
            self._ended.append((member.tag, Lost(member.listed.name, crashed, was_silent)))
            if not crashed:
                say(f"Note: lost worker {member.listed.name}, so its task is run again")
        elif member.interview:
            self._false_starts += 1
            if self._false_starts > _FALSE_STARTS * self._most and self._is_mustering:
                raise ReelsiftError("workers keep dying as they start: check their memory and GPU")

    def _poll(self) -> None:
        if time.monotonic() < self._next_poll:
            return
        roster, now = self._link.workers(), time.monotonic()
        self._next_poll = now + max(_POLL_S, _POLL_S_A_WORKER * len(roster))
        self._most = max(self._most, len(roster))
        self._refused &= roster.keys()
        for address, member in list(self._members.items()):
            if not (listed := roster.get(address)) or not (listed.is_running or member.future):
                self._drop(member)
                continue
            if listed.is_running and listed.heartbeat != member.listed.heartbeat:
                member.heard_at = now
            member.listed = listed
            if now - member.heard_at > self._silence_s:
                self._silent[address] = listed.heartbeat
                self._drop(member)
        for address, listed in roster.items():
            is_new = address not in self._members and address not in self._refused
            if is_new and listed.is_running and self._silent.get(address) != listed.heartbeat:
                self._enrol(address, listed)
        self._bear_emptiness(len(roster), now)

    def _enrol(self, address: str, listed: "Listed") -> None:
        lease = self._admission.lease() if self._admission else None
        member = self._members[address] = _Member(address, listed, lease)
        member.interview = self._interview(member, is_new=True)
        self._advance(member)
        if listed.threads > 1 and not self._has_noted_threads:
            self._has_noted_threads = True
            say(
                f"Note: worker {listed.name} has {listed.threads} threads, but a process scans "
                "one shard at a time: start workers with --nthreads 1 --nworkers CORES"
            )

    def _bear_emptiness(self, unusable: int, now: float) -> None:
        others = f" ({unusable} refused, silent, or paused for lack of memory)" * bool(unusable)
        if self._members:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            if self._admission:
                say(f"Waiting up to {self._no_worker_s:.0f} s for a worker{others}")
        elif now - self._empty_since > self._no_worker_s:
            raise ReelsiftError(
                f"there has been no worker for {self._no_worker_s:.0f} s{others}. Finished work "
                "is kept, and the same command resumes"
            )
