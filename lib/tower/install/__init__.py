"""`tower install` and `tower uninstall`.

Both commands take the same steps. `targets` picks a settings file. `plans` works out its new bytes, and
`json_text` keeps the formatting of everything that does not change. `writing` carries the plan out, with a
backup and a receipt from `receipts`. `report` tells the user. A dry run only skips `writing`.

What goes into the settings is the client's business: see `clients/claude/install.py`,
`clients/codex/install.py` and `clients/wiring.py`.
"""
