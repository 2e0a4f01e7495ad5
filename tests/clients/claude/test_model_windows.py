"""Claude Code names a model's own window in several ways, beside windows that are no model's."""

from tower.clients.claude import limits, usage_lookup
from tower.core.quota import Figure

FIGURE = Figure(percent=80, resets_at=1000)


def test_a_rate_limit_event_gives_the_window_of_each_model():
    scope = {"utilization": 0.8, "resets_at": 1000}
    scopes = {"claimed": scope | {"usage_scope": "fable"}, "others": {"opus": scope, "cowork": scope}}

    assert limits.figures({"usageScopes": scopes}) == {"seven_day:opus": FIGURE, "seven_day:fable": FIGURE}


def test_a_usage_lookup_gives_the_window_of_each_model():
    window = {"utilization": 80, "resets_at": 1000}
    answer = {"seven_day_sonnet": window, "seven_day_oauth_apps": window}

    assert usage_lookup.figures(answer) == {"seven_day:sonnet": FIGURE}
