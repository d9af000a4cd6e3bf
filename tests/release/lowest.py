"""Prints each dependency pinned to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["relay"]):
    print("==".join(re.match(r"([\w-]+).*?>=([\d.]+)", requirement).groups()))
