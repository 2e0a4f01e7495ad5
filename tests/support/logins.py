"""Made-up logins."""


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
