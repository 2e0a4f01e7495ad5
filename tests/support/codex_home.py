"""Setting Codex up in a scratch home, for a run against a stand-in API."""

from __future__ import annotations

import base64
import json
import time
from pathlib import Path

from tower.core import times

ACCOUNT_ID = "acct-made-up"
_KEY_VARIABLE = "STANDIN_KEY"

_CONFIG = """\
model = "test-model"
model_provider = "standin"
check_for_update_on_startup = false
chatgpt_base_url = "{url}/backend-api/"
{settings}

[analytics]
enabled = false

[sandbox_workspace_write]
exclude_slash_tmp = true

[features]
plugins = false
apps = false
enable_request_compression = false

[projects.{project}]
trust_level = "trusted"

[model_providers.standin]
name = "standin"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
{credentials}
"""


def prepare(home: Path, project: Path, url: str, *, login: bool = True, settings: str = "") -> dict[str, str]:
    """Point Codex at `url`, as a made-up ChatGPT subscriber or, without `login`, with an API key.

    `settings` is more TOML for config.toml. Return the variables that the client needs.
    """
    folder = home / ".codex"
    folder.mkdir(parents=True, exist_ok=True)
    credentials = "requires_openai_auth = true" if login else f'env_key = "{_KEY_VARIABLE}"'
    quoted_project = json.dumps(str(project.resolve()), ensure_ascii=False)
    config = _CONFIG.format(url=url, settings=settings, project=quoted_project, credentials=credentials)
    (folder / "config.toml").write_text(config, encoding="utf-8")

    variables = {"HOME": str(home)}
    if login:
        (folder / "auth.json").write_text(json.dumps(_made_up_login()))
    else:
        (folder / "auth.json").unlink(missing_ok=True)
        variables[_KEY_VARIABLE] = "made-up"
    return variables


def _made_up_login() -> dict[str, object]:
    """Return the contents of `auth.json` for a subscriber on the Plus plan."""
    owner = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT_ID, "chatgpt_user_id": "user-made-up"}
    expires = int(time.time()) + 365 * times.DAY
    claims = {"email": "dummy@example.test", "exp": expires, "https://api.openai.com/auth": owner}
    token = _unsigned_web_token(claims)
    tokens = {"id_token": token, "access_token": token, "refresh_token": "made-up", "account_id": ACCOUNT_ID}
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": times.iso(int(time.time()))}


def _unsigned_web_token(claims: dict[str, object]) -> str:
    header = {"alg": "none"}
    signature = "unsigned"
    parts = [json.dumps(part).encode() for part in (header, claims, signature)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
