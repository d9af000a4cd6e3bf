"""Hiding the obvious secrets in text that is about to be stored."""

from __future__ import annotations

MASK = "***"
_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|api[-_]?key|access[-_]?key|credentials?)"
_NAME_CUES = "token secret pass key credential _pwd cookie"
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|[^\s"',;&|]+)"""
_TOKENS = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- k_live_ xoxb- xoxp- npm_ hf_ pypi-"

# The first group of each pattern is kept. Its cues spare most calls the import of `re`.
_PATTERNS = (
    ("private", r"(-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----)[^-]*"),
    ("bearer authorization", r"(\b(?:bearer|authorization\W{1,4}(?:basic|token)) +)[^\s\"']+"),
    ("@", r"(://[^\s/:@]{0,200}:)[^\s/]+(?=@)"),
    ("@", r"(://)[^\s/:@]{20,}(?=@)"),
    (_NAME_CUES, rf"((?:{_NAME}[\w-]{{0,40}}|_key|_pass|_pwd|cookie)[\"']? ?[=:] ?){_VALUE}"),
    (_NAME_CUES, rf"(--[\w-]{{0,40}}{_NAME} +){_VALUE}"),
    ("curl --user", r"((?:\s-u|--user)[ =]?[\"']?[^\s:]{1,200}:)[^\s\"']+"),
    ("mysql sshpass", rf"(\b(?:mysql|mysqldump|sshpass)\b[^\n;|&]{{0,200}}?\s-p ?){_VALUE}"),
    (_TOKENS, rf"(\b[rs]?(?:{_TOKENS.replace(' ', '|')}))[\w-]{{16,}}"),
    ("akia asia aiza", r"(\b(?-i:AKIA|ASIA|AIza))[\w-]{16,}"),
    ("eyj", r"(\b(?-i:eyJ))[\w-]{8,}\.[\w.-]+"),
)


def mask(text: str) -> str:
    lowered = text.lower()
    for cues, pattern in _PATTERNS:
        if any(cue in lowered for cue in cues.split()):
            import re

            text = re.sub(pattern, rf"\1{MASK}", text, flags=re.IGNORECASE)
    return text
