import json

import pytest

from tower.clients.codex.stream import CodexStream
from tower.core import events


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("Your workspace is out of credits. Add credits to continue.", events.FINAL),
        ("Quota exceeded. Check your plan and billing details.", events.FINAL),
        ("The model `x-500` does not exist or you do not have access to it.", events.FINAL),
        ('{"detail": "The \'x\' model requires a newer version of Codex."}', events.FINAL),
        ('unexpected status 402 Payment Required: {"code": "deactivated_workspace"}', events.FINAL),
        ("unexpected status 401 Unauthorized: Your account has been deactivated", events.FINAL),
        ("unexpected status 401 Unauthorized", events.LOGIN),
        ("unexpected status 503 Service Unavailable: model not found", events.PASSING),
        ("Selected model is at capacity. Please try a different model.", events.PASSING),
        ("You’ve hit your usage limit. Purchase more credits or try again later.", events.OTHER),
    ],
)
def test_a_failure_is_final_only_if_no_wait_cures_it(message, fault):
    reader = CodexStream(compaction_point=lambda window: 0, model_was_chosen=False)

    *_, last = reader.take(json.dumps({"type": "turn.failed", "error": {"message": message}}).encode())

    assert last.fault == fault
