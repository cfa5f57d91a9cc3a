"""The built-in rules: each module exports one `RULE`."""
