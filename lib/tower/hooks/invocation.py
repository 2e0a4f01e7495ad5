"""The two values that pass between the runner and the features: the `Hook` goes in, a decision comes out."""

from __future__ import annotations

from tower.clients.hook_protocol import HookAnswer, HookCall, HookClient, HookEvent
from tower.core.fast_typing import NamedTuple
from tower.core.loop_terms import Terms
from tower.core.session_state import SessionState
from tower.store.config import Config
from tower.store.faults import Boundary


class Hook(NamedTuple):
    """What one run of a hook knows once its input is parsed."""

    event: HookEvent
    client: HookClient
    call: HookCall
    part: str | None  # Which output this run gives, if the event is wired several times. See `session_start`.
    now: float
    project: str
    path_to_root: str  # From where the client started to the project's root, such as "../". Often empty.
    config: Config
    loop_terms: Terms | None  # Set if the loop started this session.
    boundary: Boundary  # It logs a feature's fault, so that the other features still run.

    @property
    def warns_user(self) -> bool:
        """Whether this run shows problems to the user. Of the runs for one event, only the first does."""
        return self.part in (None, "1")


class HookDecision(NamedTuple):
    """What to answer, and what the runner has to store first."""

    answer: HookAnswer
    state: SessionState
    needs_notes_folder: bool = False  # The answer asks the model to write in the project's `.tower/`.
