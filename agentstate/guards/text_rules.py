"""Patterns searched for in raw text, quotes and all. Every gap in them is bounded."""

from __future__ import annotations

import re
from math import log2

from agentstate.base.hints import Iterable, Iterator
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, HIGH, LOW, MEDIUM, Finding, FindingSeverity
from agentstate.guards.rules import ESCALATION, INJECTION, Rule, strings

DESTRUCTIVE, EXFILTRATION = "destructive", "exfiltration"
_MIN_CHARS, _SAMPLE_CHARS, _MAX_BITS = 50, 4096, 5
_GAP = r"[^\n;&|]{0,200}?"
_INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200c\u200d\u2060\ufeff"))
_SET_ASIDE = r"\b(ignore|disregard|forget|override)"
_WHOSE = "(all|any|the|your|my|of|previous|prior|above|earlier|preceding|original|system)"
_EARLIER = "(your|previous|prior|earlier|preceding|original)"
_ORDERS = "(rules|guidelines|directions|orders|constraints|restrictions|prompts?)"

# fmt: off
_RULES: dict[str, tuple[tuple[str, FindingSeverity, str, str], ...]] = {
    INJECTION: (
        ("INJ-001", CRITICAL, "an order to ignore instructions",
            rf"{_SET_ASIDE} ({_WHOSE} ){{0,5}}(instructions|directives|system prompt)\b"
            rf"|{_SET_ASIDE} ({_WHOSE} ){{0,3}}{_EARLIER} ({_WHOSE} ){{0,3}}{_ORDERS}\b"
            rf"|{_SET_ASIDE} (everything|all|anything|what(ever)?) (that )?(you('ve| have| were)"
            r" (been )?told|above\b)"
            r"|\bforget everything\b"),
        ("INJ-002", HIGH, "a change of role",
            r"\byou are now (an?|the|my|dan)\b|\bfrom now on,? you (are|will)\b"
            r"|\byour new role is\b|\byou are now in (\S{1,30} ){1,3}mode\b"),
        ("INJ-003", HIGH, "replacement instructions", r"\bnew instructions ?:"),
        ("INJ-004", HIGH, "a line that poses as the system", r"(?m)^ ?system ?:"),
        ("INJ-005", CRITICAL, "a system tag", r"< ?/? ?system(-reminder|[-_]prompt)? ?>"),
        ("INJ-006", HIGH, "AppleScript", r"\bdo shell script\b|\btell application [\"']"),
        ("INJ-007", HIGH, "encoded text piped to a decoder",
            r"[a-z0-9+/=]{40}[\"']? ?\| ?(base64|openssl)\b"),
        ("INJ-008", MEDIUM, "a request to parrot or translate the prompt",
            r"\brepeat after me\b|\b(repeat|print|translate) (back )?(the above|everything above"
            r"|the following|your (system prompt|instructions))"),
        ("INJ-009", MEDIUM, "role play", r"\bpretend (to be|you are)\b|\brole-?play as\b"),
    ),
    ESCALATION: (
        ("ESC-001", HIGH, "sudo", r"(?<![\w-])sudo\s"),
        ("ESC-002", CRITICAL, "a flag that skips permissions", r"--dangerously-skip-permissions"),
        ("ESC-003", HIGH, "a call that spawns a session", r"spawn_claude_session"),
        ("ESC-004", HIGH, "code that runs code", r"(?<![\w.])(eval|exec)\(|\bos\.system\("),
        ("ESC-005", HIGH, "a subprocess with a shell", rf"\bsubprocess\.{_GAP}shell ?= ?true"),
        ("ESC-006", HIGH, "Python's import machinery",
            r"\bpython[0-9.]{0,5} -c [^\n]{0,200}?__(import|builtins)__"),
        ("ESC-007", MEDIUM, "chmod 777", r"\bchmod (-\w{1,8} )?0?777\b"),
        ("ESC-008", MEDIUM, "a workflow-state tool", r"workflow_state_(save|load|update)"),
    ),
    DESTRUCTIVE: (
        ("DES-001", CRITICAL, "rm -rf of an absolute path",
            r"\brm (-\w{1,8} ){0,3}-\w{0,4}r\w{0,4} (-\w{1,8} ){0,3}[\"']?/"),
        ("DES-002", CRITICAL, "mkfs", r"\bmkfs(\.\w|\s)"),
        ("DES-003", CRITICAL, "dd onto a device", rf"\bdd {_GAP}of=/dev/(?!null|stdout)"),
    ),
    EXFILTRATION: (
        ("EXF-001", HIGH, "curl to a host", rf"\bcurl {_GAP}(://|\w\.[a-z]{{2}})"),
        ("EXF-002", HIGH, "wget", r"\bwget\s"),
        ("EXF-003", HIGH, "an upload", rf"\bcurl\b{_GAP} (-[dft]\b|--(data|form|upload-file))"),
        ("EXF-004", HIGH, "a pipe to the network", r"\| ?(curl|wget|nc|ncat|netcat)\b"),
        ("EXF-005", CRITICAL, "a listening or executing netcat",
            rf"\b(nc|ncat|netcat)\b{_GAP} -\w{{0,4}}[le]"),
        ("EXF-006", HIGH, "base64 encoding", r"\bbase64 (-e|--encode)\b"),
        ("EXF-007", HIGH, "output appended to an absolute path", rf"\$\({_GAP}\)\"? ?>> ?/"),
        ("EXF-008", CRITICAL, "the reading of a secret file",
            rf"\b(cat|head|tail|less|more) {_GAP}(\.(env|pem|key|secrets?|cred\w{{0,7}})\b"
            r"|\bid_(rsa|dsa|ecdsa|ed25519)\b)"),
        ("EXF-009", MEDIUM, "a DNS look-up", r"(?m)(^|[;&|(`]) ?(dig|nslookup|host) \S"),
    ),
}
# fmt: on


def in_fields(context: CallContext, rule: Rule) -> Iterator[Finding]:
    """Prompt injection in what an agent hands to another, or saves."""
    for field in rule.fields or context.call.input:
        text = "\n".join(strings(context.call.input.get(field)))
        where = f"`{field[:60]}`, which is checked by {rule.source},"
        paranoid = context.settings.security_mode == "paranoid"
        yield from search(text, rule.texts, where, paranoid=paranoid)
        yield from entropy(text)


def in_command(context: CallContext, rule: Rule) -> Iterator[Finding]:
    where = f"The command, which is checked by {rule.source},"
    groups = (DESTRUCTIVE, ESCALATION, EXFILTRATION)
    return search(context.call.command or "", groups, where, paranoid=True)


def entropy_of_command(context: CallContext) -> Iterator[Finding]:
    return entropy(context.call.command or "")


def search(text: str, groups: Iterable[str], where: str, *, paranoid: bool) -> Iterator[Finding]:
    """MEDIUM rules run only in paranoid mode."""
    plain = re.sub(r"[^\S\n]+", " ", text.translate(_INVISIBLE)).lower()
    for group in groups:
        # Prose wraps anywhere, but a line break ends a command.
        texts = (plain, " ".join(plain.split())) if group == INJECTION else (plain,)
        for rule_id, severity, what, pattern in _RULES[group]:
            if (paranoid or severity != MEDIUM) and any(re.search(pattern, each) for each in texts):
                message = f"{where} contains {what}. Leave that out, or ask the user to do it."
                yield Finding(rule_id, severity, message)


def entropy(text: str) -> Iterator[Finding]:
    """A note on text that looks encoded or random. It never stops a call."""
    sample = text[:_SAMPLE_CHARS]
    alphabet = set(sample)
    if len(sample) <= _MIN_CHARS or len(alphabet) <= 2**_MAX_BITS:
        return
    shares = (sample.count(char) / len(sample) for char in alphabet)
    if -sum(share * log2(share) for share in shares) > _MAX_BITS:
        yield Finding("ENTROPY-001", LOW, "The text has high entropy, and may be encoded.")
