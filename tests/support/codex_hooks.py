"""Install Tower's hooks in the real Codex."""

import json

from tower.clients.codex import app_server


def install_and_trust(scratch, codex):
    """Install the hooks, and trust them as the user does in Codex's /hooks."""
    scratch.tower("install", "--codex").check_returncode()
    hooks = app_server.tower_hooks()
    with codex.config.open("a") as config:
        for hook in hooks:
            config.write(f"\n[hooks.state.{json.dumps(hook['key'])}]\n")
            config.write(f'trusted_hash = "{hook["currentHash"]}"\n')
