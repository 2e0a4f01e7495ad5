import pytest


@pytest.mark.parametrize(
    ("project_settings", "variables", "expected"),
    [
        ({"autoCompactWindow": 333_000}, {}, "at 300,000 tokens, with the window from /tmp"),
        (
            {},
            {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "450k"},
            "at 417,000 tokens, with the window from CLAUDE_CODE",
        ),
        ({"model": "claude-sonnet-4-6"}, {}, "at 167,000 tokens on claude-sonnet-4-6"),
    ],
)
def test_the_point_shown_is_the_one_in_force(doctor, scratch, project_settings, variables, expected):
    scratch.write(".claude/settings.json", project_settings)

    assert expected in doctor.passes(env=variables)
