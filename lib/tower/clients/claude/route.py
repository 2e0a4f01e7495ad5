"""The route to a running `claude -p --input-format stream-json`.

The route registers callbacks with the client. A callback is a hook that the client's parent answers over the
two pipes, and it runs even where `disableAllHooks` or `--safe-mode` turns the others off. The client asks
after each batch of tools and waits for the answer, so a message cannot miss its tool result. It is not shown
as the user's words, and it starts no turn.

Only `wake` sends a message in the user's role, since nothing else starts a turn.
"""

from __future__ import annotations

import json
import uuid

from tower.clients.route import Route, SubagentOrders
from tower.core.json_fields import Json, get_object, get_str
from tower.core.loop_terms import WORKFLOW_STOPPED

# A skill may run in a subagent, and its input does not say so. SendMessage starts a finished one again.
_TOOLS_THAT_START_SUBAGENTS = "Agent|Task|Workflow|Skill|SendMessage"
_CALLBACK = {"hookCallbackIds": ["tower"]}
_CALLBACKS = {
    "UserPromptSubmit": [_CALLBACK],
    "PostToolBatch": [_CALLBACK],
    "SubagentStart": [_CALLBACK],
    "PreToolUse": [{"matcher": _TOOLS_THAT_START_SUBAGENTS, **_CALLBACK}],
}
_NO_ANSWER: Json = {}


class ClaudeRoute(Route):
    def __init__(self) -> None:
        super().__init__()
        self.refused_calls: set[str] = set()  # The client lists these among its denials.
        self.workflows: set[str] = set()  # The ids of those that are running and have not been stopped.
        self._waiting: list[str] = []
        self._delivered: set[str] = set()
        self._orders: SubagentOrders | None = None
        self._subagents_told: set[str] = set()
        self._is_stopping_subagents = False

    def start(self, prompt: str) -> None:
        self._queue_request({"subtype": "initialize", "hooks": _CALLBACKS})
        self._queue_user_message(prompt)

    def send(self, message: str) -> None:
        self._waiting.append(message)

    def has_delivered(self, message: str) -> bool:
        return message in self._delivered

    def wake(self) -> None:
        if self._waiting:
            self._queue_user_message(self._take_waiting())

    def restrain_subagents(self, orders: SubagentOrders) -> None:
        self._orders = orders

    def stop_subagents(self) -> None:
        self._is_stopping_subagents = True
        if self.workflows:
            self.send(WORKFLOW_STOPPED)  # The client does not wake a model that is waiting for one.
        while self.workflows:  # A workflow would start a new subagent in place of each that is stopped.
            self._queue_request({"subtype": "stop_task", "task_id": self.workflows.pop()})

    def answer(self, control_request: Json) -> None:
        """Answer a question of the client's. It waits for that, so even an unknown one gets an answer."""
        response: Json = {"request_id": get_str(control_request, "request_id")}
        if get_str(control_request, "request", "subtype") == "hook_callback":
            event = get_object(control_request, "request", "input")
            response |= {"subtype": "success", "response": self._answer_callback(event)}
        else:
            response |= {"subtype": "error", "error": "Nobody is attending this session."}
        self._queue({"type": "control_response", "response": response})

    def _answer_callback(self, event: Json) -> Json:
        name = get_str(event, "hook_event_name")
        if name == "PreToolUse":
            return self._answer_new_subagent(get_str(event, "tool_use_id"))
        if subagent_id := get_str(event, "agent_id"):
            return self._answer_subagent(name, subagent_id)
        if self._waiting:
            return _hook_output(name, additionalContext=self._take_waiting())
        return _NO_ANSWER

    def _answer_new_subagent(self, call_id: str) -> Json:
        if self._orders is None:
            return _NO_ANSWER
        self.refused_calls.add(call_id)
        reason = self._orders.refusal
        return _hook_output("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)

    def _answer_subagent(self, event_name: str, subagent_id: str) -> Json:
        if self._orders is None:
            return _NO_ANSWER
        if subagent_id not in self._subagents_told:
            self._subagents_told.add(subagent_id)
            return _hook_output(event_name, additionalContext=self._orders.to_running)
        if self._is_stopping_subagents:
            return {"continue": False, "stopReason": self._orders.to_running}
        return _NO_ANSWER

    def _take_waiting(self) -> str:
        messages = "\n".join(self._waiting)
        self._delivered.update(self._waiting)
        self._waiting.clear()
        return messages

    def _queue_request(self, request: Json) -> None:
        self._queue({"type": "control_request", "request_id": str(uuid.uuid4()), "request": request})

    def _queue_user_message(self, content: str) -> None:
        self._queue({"type": "user", "message": {"role": "user", "content": content}})

    def _queue(self, record: Json) -> None:
        if not self.is_input_closed:
            self._input += json.dumps(record, ensure_ascii=False).encode("utf-8", "replace") + b"\n"


def _hook_output(event_name: str, **fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event_name, **fields}}
