"""What the loop needs of a coding agent. Each `clients/NAME/agent.py` has a `make` that gives one."""

from __future__ import annotations

import glob
import importlib
import os
import shutil
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from tower.core.errors import Status, TowerError
from tower.core.events import Event
from tower.core.loop_terms import Terms
from tower.core.quota import Account, Reading


@dataclass(frozen=True)
class Setup:
    project: str
    arguments: list[str]  # The user's own, which win.
    check: str | None  # A command that the model must be allowed to run.
    private: str  # A folder for files that the client is to be given.


class Reader(Protocol):
    def take(self, line: bytes) -> Iterable[Event]:
        """One line of the client's output."""

    def poll(self) -> Iterable[Event]:
        """Called many times a second and once after the end, for what the output does not tell."""


@dataclass(frozen=True)
class Launch:
    """One session. Its prompt comes on standard input."""

    argv: list[str]
    env: dict[str, str]
    reader: Reader
    stop_signal: signal.Signals = signal.SIGTERM


class Agent(Protocol):
    name: str
    title: str
    model: str | None  # As a refusal would name it. None if it is left to the client.
    account_variable: str  # The one that picks its login, if it has such a one.
    reports_cost: bool
    guidance: str  # What the prompt says to this agent alone.

    def inspect(self) -> list[str]:
        """Before the night: raise `TowerError` if it cannot work, and give what the user should know."""

    def billing(self) -> str | None:
        """The variable or setting through which a session would be billed."""

    def account(self) -> Account | None:
        """Whose quota it uses, if anyone's."""

    def readings(self) -> dict[str, Reading]:
        """What the client knows of use outside the loop. It is asked before each session."""

    def own_rules(self) -> list[str] | None:
        """The rule files that the client loads itself. The prompt has the others, unless this is None."""

    def launch(self, terms: Terms, budget: float | None) -> Launch: ...


def names() -> list[str]:
    found = glob.glob(os.path.join(glob.escape(os.path.dirname(__file__)), "*", "agent.py"))
    return sorted(os.path.basename(os.path.dirname(path)) for path in found)


def make(name: str, setup: Setup) -> Agent:
    agent: Agent = importlib.import_module(f"tower.clients.{name}.agent").make(setup)
    return agent


def require(program: str, how_to_get: str) -> None:
    if not shutil.which(program):
        raise TowerError(f"`{program}` is not on PATH", hint=how_to_get, status=Status.USAGE)


def values(arguments: list[str], *flags: str) -> list[str]:
    """What follows each use of one of `flags`, as `--flag value` or `--flag=value`."""
    found = []
    for word, following in zip(arguments, [*arguments[1:], ""]):
        flag, equals, value = word.partition("=")
        if flag in flags:
            found.append(value if equals else following)
    return found
