"""What is wrong in the files that the user writes."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence

from agentstate.doctor.context import DoctorContext, Problem
from agentstate.extensions import config, declared, plans, ready_made
from agentstate.extensions.declared import Declared
from agentstate.extensions.fields import FILE, unknown
from agentstate.extensions.result import Broken
from agentstate.git.checkout import project_of
from agentstate.guards import faults

KNOWN_KEYS = ("channels", "tiers", "protected", "gates", *config.TABLES)
_SHOWN = 20
_INTERPRETER = r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl"


def settings(context: DoctorContext) -> Iterator[Problem]:
    remedy = f"Fix it in your shell or in {context.settings.path('.env')}."
    yield from (Problem(problem, remedy) for problem in context.settings.problems())
    project = context.settings.project_config(project_of(context.cwd))
    for document in (context.settings.config, project):
        if document.error:
            yield Problem(document.error, "Fix the file: nothing in it applies until then.")
        strangers = [key for key in document.data if key.lower() not in KNOWN_KEYS]
        for key in strangers[:_SHOWN]:
            problem = f"{document.path} has an {unknown('key', key, KNOWN_KEYS)}"
            yield Problem(problem, "Rename or remove it: it has no effect.")


def rules(context: DoctorContext) -> Iterator[Problem]:
    project = context.settings.project_config(project_of(context.cwd))
    reported = (context.settings.config.error, project.error)
    for problem in faults.problems(context.settings, context.cwd):
        if problem not in reported:
            yield Problem(problem, "Fix it, then try a call with `agentstate check`.")


def extensions(context: DoctorContext) -> Iterator[Problem]:
    project = project_of(context.cwd)
    root = plans.root_of(project, context.cwd)
    for plan in plans.in_force(context.settings, project):
        if not context.settings.document(plan.path).error:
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
        try:
            ready_made.read_context(handler, root, 1)
        except Broken as error:
            return str(error)
    return None


def _script(argv: Sequence[str]) -> str | None:
    """What an interpreter is given to run. Another argument may name a file that is yet to be."""
    is_interpreter = re.fullmatch(_INTERPRETER, os.path.basename(argv[0]))
    script = argv[1] if is_interpreter and argv[1:] else None
    return script if script and script != FILE and script[0] != "-" else None
