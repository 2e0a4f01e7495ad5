"""Made-up logins."""

import json


def claude_profile(scratch, user, organization="org", **fields):
    """Name the login in `~/.claude.json`, as the client does at `/login`."""
    path = scratch.home / ".claude.json"
    profile = json.loads(path.read_text()) if path.exists() else {}
    account = {"accountUuid": user, "organizationUuid": organization, "emailAddress": "dummy@example.test"}
    scratch.write(path, profile | {"oauthAccount": account} | fields)


def claude_login(scratch, folder, plan="max", tier="default_claude_max_5x"):
    """A subscriber in the config folder `folder`. A token in the environment would take its place."""
    login = {
        "accessToken": "made-up",
        "refreshToken": None,
        "expiresAt": 4102444800000,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": plan,
        "rateLimitTier": tier,
    }
    scratch.write(folder / ".credentials.json", {"claudeAiOauth": login})
