"""What is wrong in the files that hold guards' rules."""

import os
from collections.abc import Iterator

from agentstate.git.checkout import project_of, top_of
from agentstate.guards import markers
from agentstate.guards.policy import Policy
from agentstate.paths.disk import Disk
from agentstate.settings import Settings


def problems(settings: Settings, cwd: str) -> list[str]:
    """A line for each fault in the rule files, and in the markers above and in this checkout."""
    found = Policy(settings, project_of(cwd)).faults
    top = top_of(cwd) or os.path.realpath(cwd)
    below = (os.path.dirname(path) for path in Disk().hidden_below(top) if markers.is_marker(path))
    on_disk = markers.Markers()
    for directory in dict.fromkeys((os.path.realpath(cwd), *below)):
        found += _marker_problems(on_disk.governing(directory))
    return list(dict.fromkeys(found))


def _marker_problems(governing: tuple[markers.Marker, ...]) -> Iterator[str]:
    for marker in governing:
        effect = " denies every write" if marker.mode == markers.BROKEN else ""
        yield from (f"{marker.path}{effect}: {fault}" for fault in marker.faults)
        for glob, _ in marker.patterns:
            name = glob.pattern.lstrip("/")
            if os.path.isdir(os.path.join(marker.directory, name)) and not glob.covers(name):
                yield f"{marker.path}: `{name}` does not cover what is in it; write `{name}/`"
    named = sorted({name for marker in governing for name in marker.agents or ()})
    for subagent_type in (None, "", *named):
        rules = markers.protection(governing, subagent_type)
        if rules and rules.fault:
            yield f"{rules.markers[0].path} denies every write: {rules.fault}"
