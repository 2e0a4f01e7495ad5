"""Made-up logins for Claude Code."""

import json

_YEAR_2100_IN_MILLISECONDS = 4_102_444_800_000


def claude_profile(scratch, user, organization="org", **fields):
    """Name the login in `~/.claude.json`, as the client does at `/login`. `fields` go into the file too."""
    path = scratch.home / ".claude.json"
    profile = json.loads(path.read_text()) if path.exists() else {}
    account = {"accountUuid": user, "organizationUuid": organization, "emailAddress": "dummy@example.test"}
    scratch.write(path, profile | {"oauthAccount": account} | fields)


def claude_login(scratch, folder, plan="max", tier="default_claude_max_5x"):
    """Store a subscriber's login in a config folder. A token in the environment would override it."""
    login = {
        "accessToken": "made-up",
        "refreshToken": None,
        "expiresAt": _YEAR_2100_IN_MILLISECONDS,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": plan,
        "rateLimitTier": tier,
    }
    scratch.write(folder / ".credentials.json", {"claudeAiOauth": login})
