"""Stand-ins that let a client run with no account and no network, for `tower doctor`, the demo and the tests.

script          what a scripted model replies, and what it was asked
server          the HTTP server on loopback that each vendor's stand-in extends
anthropic_api   the stand-in for Anthropic's API
claude_home     a scratch config in which the real Claude Code runs
fake_claude     a substitute for Claude Code where none is installed
terminal        a pseudo-terminal in which to run and type to a client
"""
