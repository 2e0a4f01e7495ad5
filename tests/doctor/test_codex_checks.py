import json

from tower.clients.codex import app_server


def trust_towers_hooks(codex):
    """Write what Codex writes when the user trusts each hook in /hooks."""
    with codex.config.open("a") as config:
        for hook in app_server.tower_hooks():
            config.write(f"[hooks.state.{json.dumps(hook['key'])}]\n")
            config.write(f"trusted_hash = {json.dumps(hook['currentHash'])}\n")


def test_codexs_hooks_fail_until_the_user_has_trusted_them(codex, scratch):
    codex.serve()
    assert scratch.tower("install", "--codex").returncode == 0

    before = scratch.tower("doctor")
    trust_towers_hooks(codex)
    after = scratch.tower("doctor")

    assert before.returncode == 1
    assert "type /hooks" in before.stdout
    assert after.returncode == 0, after.stdout
    assert "all trusted" in after.stdout
