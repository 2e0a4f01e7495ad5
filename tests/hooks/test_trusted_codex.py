"""The hooks in the real Codex, once the user has trusted them."""

from tests.support.codex_hooks import install_and_trust
from tests.support.loop import HOUR, put, soon
from tower.standin.script import Reply


def test_codex_gets_notices_and_after_a_compaction_its_rules_and_the_users_words(codex, scratch):
    scratch.write(".tower/rules.md", "OLD RULE")
    script = [
        Reply(tools=[put(".tower/rules.md", "NEW RULE")], context=tokens, five_hour=(87, soon(HOUR)))
        for tokens in (40_000, 41_000, 60_000, 9000)
    ]
    api = codex.serve(script, settings="model_auto_compact_token_limit = 50000")
    install_and_trust(scratch, codex)

    codex.headless("Don't touch the tests", "-s", "workspace-write")

    first, _, warned, compacted, later = api.of("main")
    assert first.text.count("OLD RULE") == 1
    assert "[tower] Codex usage: 5-hour 87%" in warned.text
    assert "context is at 80%" in warned.text
    assert len(api.of("compaction")) == 1
    assert "rules.md ---\nNEW RULE" in compacted.text
    assert "OLD RULE" not in compacted.text
    assert "[1] Don't touch the tests" in compacted.text
    assert "CRITICAL" not in later.news
