"""What is wrong in the files that the user writes."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence

from agentstate import config
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.extensions import declared, plans, ready_made
from agentstate.extensions.declared import Declared
from agentstate.extensions.result import Broken
from agentstate.git.checkout import project_of
from agentstate.guards import faults, policy

_CHECKED_ELSEWHERE = (config.HANDLERS, *policy.SECTIONS)
_SHOWN = 20
_INTERPRETER = r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl"


def settings(context: DoctorContext) -> Iterator[Problem]:
    remedy = f"Fix it in your shell or in {context.settings.path('.env')}."
    yield from (Problem(problem, remedy) for problem in context.settings.problems())
    project = project_of(context.cwd)
    for file in (config.of_user(context.settings), config.of_project(context.settings, project)):
        if file.error:
            yield Problem(file.error, "Fix the file: nothing in it applies until then.")
            continue
        for section, lines in file.faults.items():
            if section not in _CHECKED_ELSEWHERE:
                remedy = "Fix or remove it: it has no effect."
                yield from (Problem(line, remedy) for line in lines[:_SHOWN])


def rules(context: DoctorContext) -> Iterator[Problem]:
    own, _, projects = config.files(context.settings, project_of(context.cwd))
    for problem in faults.problems(context.settings, context.cwd):
        if problem not in (own.error, projects.error):
            yield Problem(problem, "Fix it, then try a call with `agentstate check`.")


def extensions(context: DoctorContext) -> Iterator[Problem]:
    project = project_of(context.cwd)
    root = plans.root_of(project, context.cwd)
    for plan in plans.in_force(context.settings, project):
        if not config.load(context.settings.home, plan.path).error:
            yield from (Problem(fault, "Fix the record.") for fault in plan.faults)
        if plan.withheld:
            yield Problem(
                f"{plan.path} is not trusted as it stands, so its commands, context files and"
                " rewrites are off",
                "Review it with `agentstate trust`.",
            )
        for handler in plan.handlers():
            if fault := _missing_part(context, handler, root):
                problem = f"{handler.name} ({plan.path}) {fault}"
                yield Problem(problem, "Put it in place, or fix the path.")


def _missing_part(context: DoctorContext, handler: Declared, root: str) -> str | None:
    if handler.action == declared.COMMAND:
        program = os.path.expanduser(handler.argument[0])
        path = os.path.join(root, program) if os.path.dirname(program) else program
        if not shutil.which(path, path=context.settings.environ.get("PATH")):
            return f"runs {path}, which is not there or cannot be run"
        if script := _script(handler.argument):
            path = os.path.join(root, os.path.expanduser(script))
            if not os.path.exists(path):
                return f"runs {path}, which is not there"
    elif handler.action == declared.FILE:
        path = context.settings.expand(handler.argument)
        try:
            ready_made.read_context(handler.replace(argument=path), root, 1)
        except Broken as error:
            return str(error)
    return None


def _script(argv: Sequence[str]) -> str | None:
    """What an interpreter is given to run. Another argument may name a file that is yet to be."""
    is_interpreter = re.fullmatch(_INTERPRETER, os.path.basename(argv[0]))
    script = argv[1] if is_interpreter and argv[1:] else None
    return script if script and script != "{file}" and script[0] != "-" else None
