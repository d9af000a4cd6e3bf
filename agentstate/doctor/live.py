"""Starting the real client against a throwaway model, to see a message arrive and a call denied.

The client gets a scratch home and project that hold only our hooks and the switches that bear on
them. Anything else in a settings file could send it to a real endpoint, or run someone's code.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from agentstate import clients
from agentstate.api.state import State
from agentstate.base.files import shipped
from agentstate.base.record import Record
from agentstate.base.text import one_line
from agentstate.clients import setup
from agentstate.clients.claude.sessions import ALONE
from agentstate.clients.setup import Handlers
from agentstate.doctor import installation
from agentstate.doctor.context import DoctorContext, Problem, Skipped
from agentstate.doctor.installation import Installation
from agentstate.extensions import process
from agentstate.extensions.result import Broken
from agentstate.install import discovery, installing, launcher
from agentstate.install.discovery import Place
from agentstate.install.settings_file import hooks_in, is_ours
from agentstate.settings import Settings

TIMEOUT = 120.0
_HELD_FILE = "held-by-agentstate"
_REMEDY = "Fix the other findings. If there are none, run `agentstate doctor --debug-hook`."


class LiveResult(Record):
    client: str
    skipped: str | None = None
    delivered: bool = False
    denied: bool = False
    error: str | None = None
    """Why the client never finished its turn."""


def check(results: list[LiveResult], context: DoctorContext) -> Iterator[Problem]:
    if not installation.find(context):
        yield Problem("No client would load the hooks here", "Fix the findings under `hooks`.")
    for client in clients.NAMES:
        if not (ours := installation.of_client(context, client)):
            continue
        results.append(result := _try(context, client, ours))
        title = setup.load(client).title
        if result.error:
            yield Problem(f"{title} did not finish a test turn: it {result.error}", _REMEDY)
        elif not result.skipped and not (result.delivered and result.denied):
            faults = {
                "a broadcast never reached the model": result.delivered,
                "a held command was not denied": result.denied,
            }
            seen = " and ".join(fault for fault, is_fine in faults.items() if not is_fine)
            yield Problem(f"In a test session of {title}, {seen}", _REMEDY)
    if results and all(result.skipped for result in results):
        raise Skipped("; ".join(f"{each.client}: {each.skipped}" for each in results))


def try_mod(settings: Settings) -> tuple[bool | None, str]:
    """Implements `worker.Trial`, with a session that has the mod and no other hook."""
    installing.prepare_home(settings)
    result = _try(DoctorContext(settings, settings.cwd), "claude", [], Place(worker=ALONE))
    if result.skipped:
        return None, result.skipped
    what = f"finish (it {result.error})" if result.error else "load the mod"
    return result.denied, f"a test session of Claude Code did not {what}"


def _try(
    context: DoctorContext, client: str, ours: list[Installation], planned: Place | None = None
) -> LiveResult:
    """`planned` is a place whose plugin is to be tried before it is installed."""
    declared, here = setup.load(client), discovery.situation(context.settings, client, context.cwd)
    if not (executable := discovery.executable(context.settings, client)):
        return LiveResult(client, f"`{client}` is not on PATH")
    foreign = (
        f"{file.path} has hooks"
        for file in declared.managed(here)
        if not all(is_ours(hook) for _, hook in hooks_in(file.table("hooks")))
    )
    if hazard := declared.trial_hazard(here) or next(foreign, None):
        return LiveResult(client, f"{hazard}, which could spend tokens or run other code")
    for each in ours:
        if each.runner_hooks or not each.is_safe_to_run:
            return LiveResult(client, f"{each.label} has a hook that `install` did not write")
    with TemporaryDirectory(prefix="as-") as scratch, _Model(declared) as model:
        root = os.path.realpath(scratch)
        trial = setup.Trial(
            home=os.path.join(root, "home"),
            project=os.path.join(root, "project"),
            url=model.url,
            hooks={
                each.place.scope: _only_ours(each)
                for each in ours
                if not (each.is_plugin or each.is_managed)
            },
            plugin=_copy_plugin(root) if any(each.is_plugin for each in ours) else None,
        )
        run = declared.trial(here, trial)
        environ = {**_environment(context, here, declared, trial), **run.environ}
        _furnish(context, declared, trial, run, environ)
        for each in ours:
            _copy_plugin_files(context, each, trial, environ)
        if planned:
            path = declared.settings_path(planned.scope, trial.project, environ)
            _write(declared.plugin_files(planned.launcher, path, Handlers()))
        token = os.urandom(8).hex()
        with State(environ["AGENTSTATE_HOME"]) as state:
            state.publish(
                f"A test by doctor, {token}", to="all", now=False, hold="touch", local=True
            )
        error = _run([os.path.abspath(executable), *run.arguments], trial, environ, model)
        with State(environ["AGENTSTATE_HOME"]) as state:
            has_denial = any(each.verdict == "deny" for each in state.decisions())
        return LiveResult(
            client,
            delivered=any(token in request for request in model.requests[:1]),
            denied=has_denial and not os.path.exists(os.path.join(trial.project, _HELD_FILE)),
            error=error,
        )


def _only_ours(each: Installation) -> setup.Groups:
    groups: setup.Groups = {}
    for event, hook in each.file.our_hooks():
        kept = ("type", "name", "command", "args", "timeout", "if", "async", "asyncRewake")
        matcher = {"matcher": hook["matcher"]} if hook["matcher"] else {}
        entry = {key: value for key, value in hook.items() if key in kept}
        groups.setdefault(event, []).append({**matcher, "hooks": [entry]})
    return groups


def _copy_plugin(root: str) -> str:
    plugin = Path(root, "plugin")
    shutil.copytree(shipped("hooks"), plugin / "hooks")
    _write({str(plugin / ".claude-plugin" / "plugin.json"): {"name": "agentstate"}})
    return str(plugin)


def _copy_plugin_files(
    context: DoctorContext, each: Installation, trial: setup.Trial, environ: dict[str, str]
) -> None:
    """A file that `install` did not write is not copied, since it could run anything."""
    place, stale = each.place, each.stale_plugin_files(context.settings)
    hooks_path = place.setup.settings_path(place.scope, trial.project, environ)
    copies = place.plugin_files(context.settings, hooks_path)
    pairs = zip(place.plugin_files(context.settings), copies, strict=True)
    _write({copy: copies[copy] for real, copy in pairs if real not in stale})


def _environment(
    context: DoctorContext, here: setup.Situation, declared: setup.Setup, trial: setup.Trial
) -> dict[str, str]:
    """The trial inherits almost nothing. The model is its proxy too, so no request gets out."""
    real = context.settings
    passed = ("PATH", "LANG", "SYSTEMROOT", *declared.off_switches)
    environ = {name: real.environ[name] for name in passed if name in real.environ}
    environ |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), trial.url)
    environ |= {"NO_PROXY": "127.0.0.1", "HOME": trial.home, "USERPROFILE": trial.home}
    environ["TMPDIR"] = os.path.join(os.path.dirname(trial.home), "tmp")
    environ["AGENTSTATE_HOME"] = os.path.join(trial.home, ".agentstate")
    # Hooks that use another home do nothing for this one, so the trial turns them off.
    variables = ((file.path, declared.variables(file)) for file in here.files)
    if real.disabled or any(any(installation.redirections(real, *each)) for each in variables):
        environ["AGENTSTATE_DISABLE"] = "1"
    return environ


def _furnish(
    context: DoctorContext,
    declared: setup.Setup,
    trial: setup.Trial,
    run: setup.TrialRun,
    environ: dict[str, str],
) -> None:
    # A checkout of its own keeps the client from looking in the directories above.
    _write({os.path.join(trial.project, ".git", "HEAD"): "ref: refs/heads/main\n"})
    for name in ("objects", "refs"):
        os.makedirs(os.path.join(trial.project, ".git", name))
    os.makedirs(environ["TMPDIR"])
    _write(run.files)
    scripts = {
        context.settings.home: environ["AGENTSTATE_HOME"],
        declared.directory(context.settings.environ): declared.directory(environ),
    }
    for real, scratch in scripts.items():
        os.makedirs(scratch, mode=0o700, exist_ok=True)
        with suppress(OSError):
            shutil.copy(os.path.join(real, launcher.SCRIPT_NAME), scratch)


def _write(files: Mapping[str, Any]) -> None:
    for path, value in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        Path(path).write_text(value if isinstance(value, str) else json.dumps(value), "utf-8")


def _run(
    argv: list[str], trial: setup.Trial, environ: dict[str, str], model: "_Model"
) -> str | None:
    """Returns what went wrong, if the client did not take the model's call and answer it."""
    try:
        done = process.run(argv, b"", trial.project, environ, TIMEOUT)
    except Broken as error:
        return str(error)
    finally:
        _end_leftovers(trial.home)
    if model.requests[1:]:
        return None
    return f"exited {done.status}: {one_line(done.stderr or done.stdout, 300)}"


def _end_leftovers(home: str) -> None:
    """End what the client detached. Only its descendants have its scratch home."""
    leftovers = []
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            is_inside = Path(each.cwd()).is_relative_to(os.path.dirname(home))
            if is_inside and each.environ().get("HOME") == home:
                each.kill()
                leftovers.append(each)
    psutil.wait_procs(leftovers, timeout=1)


class _Model(ThreadingHTTPServer):
    """Asks for one held command, and then ends the turn."""

    def __init__(self, declared: setup.Setup) -> None:
        super().__init__(("127.0.0.1", 0), _ModelRequest)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.declared = declared
        self.requests: list[str] = []
        """The requests of the agent's turn, known by their tools. One for a title has none."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def handle_error(self, *_: object) -> None:
        """A client that hangs up early is judged by what it did."""


class _ModelRequest(BaseHTTPRequestHandler):
    server: _Model

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")
        command = None
        if json.loads(body or "{}").get("tools") and "count_tokens" not in self.path:
            command = None if self.server.requests else f"touch {_HELD_FILE}"
            self.server.requests.append(body)
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in self.server.declared.model_reply(command)
        ).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)
