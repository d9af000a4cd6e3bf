"""Reading source in any language just well enough to tell definitions, uses and comments apart."""

import os
import re

_FAMILIES = (
    "c h cc cpp cxx hh hpp hxx inl m mm swift",
    "js jsx mjs cjs ts tsx mts cts vue svelte astro",
    "java kt kts scala groovy",
    "py pyi pyx",
    "rb rake erb",
    "sh bash zsh bats",
    "ex exs",
    "css scss sass less",
)
_FAMILY = {extension: group.split()[0] for group in _FAMILIES for extension in group.split()}
_PROSE = {"", "md", "mdx", "markdown", "rst", "txt", "adoc", "rdoc", "org", "po", "snap", "log"}
_DATA = {"json", "yaml", "yml", "toml", "ini", "cfg", "lock", "sum", "xml", "html", "svg", "csv"}
_COMMENTS = {
    **dict.fromkeys(("py", "rb", "sh", "ex", "pl", "pm", "r", "jl", "tf", "cmake"), r"#.*"),
    **dict.fromkeys(("sql", "lua", "hs", "elm"), r"--.*"),
}
_SLASHES = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_STRINGS = "|".join(
    (
        *(rf"{mark}[\s\S]*?{mark}" for mark in ('"""', "'''", "`")),
        *(rf"{mark}(?:\\.|[^{mark}\\\n])*{mark}" for mark in "\"'"),
    )
)

WORD = re.compile(r"[^\W\d]\w+")
_NAME = r"([^\W\d]\w+)"
_KEYWORDS = (
    "class|const|def|defmodule|enum|fn|fun|func|function|interface|let|macro_rules!|message|mod"
    "|module|object|protocol|record|static|struct|sub|trait|type|typealias|union|val|var"
)
_DEFINITIONS = [
    re.compile(pattern)
    for pattern in (
        rf"#\s*define\s+{_NAME}",
        rf"func\s*\([^)]*\)\s*{_NAME}",
        rf"(?:typedef\b[^(]*|\}}\s*)\b{_NAME}\s*;",
        rf"typedef\b[^(]*\(\s*\*\s*{_NAME}",
        rf"(?:module\.)?exports\.{_NAME}\s*=",
        # Modifiers and a keyword, then a name that is not a C type before another name.
        rf"(?:\w+(?:\(\w+\))?\s+)*(?:{_KEYWORDS})[\s*]+(?:<[^>]*>\s*)?"
        rf"(?:\w+(?:<[^>]*>)?\.)*(?!(?:{_KEYWORDS})\s){_NAME}\b"
        r"(?!\s+\**\w+\s*[(\[;]|\s*\*)",
        rf"{_NAME}\s*(?::[^=]+)?=(?!=)",
        # A function or variable as C and the shell write it: perhaps a type, then the name.
        rf"(?:\w[\w:<>,]*(?:\(\w[\w *]*\))?[\s*&]+)+{_NAME}\s*(?:\(|\[|=(?!=))",
        rf"{_NAME}\s*\(\)\s*\{{",
    )
]
_STATEMENT = re.compile(
    r"(?:import|from|use|using|package|require|include|if|elif|else|for|while|with|return|await"
    r"|assert|raise|throw|new|impl|extern crate|export default(?! \w+ \w))\b(?!\s*=)"
)
_GROUP = re.compile(r"(?:const|var|type) \(")
_GROUPED = re.compile(rf"\t{_NAME}\b(?![:(.,])")
_IMPORT = re.compile(
    r"^[ \t]*(?:from \S+ import (?:\([^)]*\)|.*)"
    r"|(?:pub )?(?:import|use) [^{\n]*(?:\{[^}]*\}.*)?"
    r"|(?:const|let|var) (?:\w+|\{[^}]*\}) = require\(.*)",
    re.MULTILINE,
)
_RELATIVE = re.compile(r"""from \.|["'][.~#$]|["']@/|\b(?:crate|super|self)::""")


def is_prose(path: str) -> bool:
    return _extension(path) in _PROSE


def language(path: str) -> str | None:
    """One word for all the kinds of file that can use each other's names. None if it is no code."""
    extension = _extension(path)
    return None if extension in _PROSE or extension in _DATA else _FAMILY.get(extension, extension)


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def defined(line: str, heading: str) -> str | None:
    """The name that a line defines at the top level of its file."""
    if line[:1].isspace():
        found = _GROUPED.match(line) if _GROUP.match(heading) else None  # As Go declares several.
    elif _STATEMENT.match(line):
        found = None
    else:
        found = next(filter(None, (pattern.match(line) for pattern in _DEFINITIONS)), None)
    return found[1] if found else None


def imports(name: str, code: str, modules: set[str]) -> bool | None:
    """Whether the code imports the name from one of these modules or their directories.

    False if it takes the name from elsewhere, or gives it to something else. None if it does not
    import the name.
    """
    renames = re.compile(rf"^\s*import {name}\b|\bas {name}\b")
    own = [
        bool(_RELATIVE.search(statement) or modules.intersection(words - {name}))
        and not renames.search(statement)
        for statement in _IMPORT.findall(code)
        if name in (words := set(re.findall(r"\w+", statement)))
    ]
    return any(own) if own else None


def binds(name: str, code: str) -> bool:
    """Whether the code gives the name a meaning of its own, at any depth."""
    ways = (
        rf"\b(?:{_KEYWORDS}|as|for|define)[\s*]+(?:mut\s+|self\.)?{name}\b"
        r"(?!\s*\*|[ \t]+\w+\s*[=;,)])",  # That would be a type, as in `const NAME x;`.
        rf"\b{name}\b(?:, \w+)*\s*:?=(?![=>])",
        rf"(?:^|[(,{{])\s*{name}\??:(?!:)",
        rf"\b(?:def|function|func|fn|lambda)\b[^\n(]*\((?:[^)]*,)?\s*{name}\s*[,)]",
    )
    without_types = re.sub(r"(?<=\w): [\w.]+(?= =)", "", code)  # As in `me: User = load()`.
    return bool(re.search("|".join(ways), without_types, re.MULTILINE))


def without_comments(text: str, path: str, *, strings: bool = True) -> str:
    """The text with the same line numbers. Without `strings`, only what they interpolate stays."""

    def kept(found: re.Match[str]) -> str:
        if found["string"] and strings:
            return found[0]
        if not found["string"]:
            return " " + "\n" * found[0].count("\n")
        return " ".join(("", *re.findall(r"\{[^{}\n]*\}|\$\(?\w+|\n", found[0]), ""))

    comment = _COMMENTS.get(language(path) or "", _SLASHES)
    return re.sub(f"(?P<string>{_STRINGS})|{comment}", kept, text)


def words(line: str, path: str) -> list[str]:
    """Those outside comments, as far as one line can show."""
    continues_comment = line.lstrip().startswith("* ")
    return [] if continues_comment else WORD.findall(without_comments(line, path))
