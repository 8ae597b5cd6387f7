"""Extensions that ship with devloop, for `load("ext://NAME", ...)`. They use its public API only."""
