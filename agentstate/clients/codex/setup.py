"""How Codex CLI is given our hooks, what turns them off, and how it is tried."""

import hashlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from agentstate import events
from agentstate.base.files import expand_user
from agentstate.clients import setup
from agentstate.clients.codex import EVENTS
from agentstate.clients.setup import ClientFile, Launch, Problem, Situation, Trial, TrialRun
from agentstate.git.checkout import project_of

_LONGEST = {events.SESSION_END: 3, "Interrupt": 3}
"""The most seconds that Codex allows these events. It warns at every start about more."""
_MANAGED = ("config.toml", "managed_config.toml", "requirements.toml")
_PROFILE = "/Library/Managed Preferences/com.openai.codex.plist"
_HAZARD = re.compile(
    r"provider|url|endpoint|notify|hooks$|mcp_servers|otel|login|profile|unreadable"
)
_read_toml = partial(setup.read_files, parse=tomllib.loads)
_TRIAL_CONFIG = """\
model = "gpt-5.5"
model_provider = "doctor"
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
model_providers.doctor = {{ name = "doctor", base_url = "{url}/v1", wire_api = "responses" }}
features.apps = false
features.plugins = false
features.shell_snapshot = false
features.daemon_auto_start = false
"""


class CodexSetup(setup.Setup):
    title = "Codex CLI"
    package = "@openai/codex"
    note = (
        "Codex skips these hooks until you trust them: start `codex` and accept them when it asks,"
        " or under /hooks."
    )
    searches_upward = True
    calls_at_start = False
    other_commands = ("app-server", "mcp-server", "mcp", "login", "sandbox")
    hooked = EVENTS
    hooks_file = ".codex/hooks.json"
    directory_variable = "CODEX_HOME"
    shell_directory = '"${CODEX_HOME:-$HOME/.codex}"'
    # Trust is written to config.toml, so a config.toml older than the hooks cannot cover them.
    personal_hooks_test = (
        f'd={shell_directory} && grep -qs agentstate_hook "$d/hooks.json" && {{'
        ' { [ "$d/config.toml" -nt "$d/hooks.json" ] &&'
        ' grep -qsF "$d/hooks.json:pre_tool_use" "$d/config.toml"; } ||'
        ' ps -ww -o args= -p "$PPID" | grep -q -e --dangerously-bypass-hook-trust; } 2>/dev/null'
    )

    def directory(self, environ: Mapping[str, str]) -> str:
        return expand_user(environ.get("CODEX_HOME", "").strip() or "~/.codex", environ)

    def hook(self, launch: Launch, event: str, seconds: int) -> dict[str, Any]:
        """Codex runs a command in the user's shell, which may be fish."""
        hook = super().hook(launch, event, _LONGEST.get(event, seconds))
        return {**hook, "command": f"exec /bin/sh -c {shlex.quote(hook['command'])}"}

    def problems(self, here: Situation) -> Iterator[Problem]:
        configs = self._configs(here)
        if file := _switched_off(configs):
            remedy = "Remove that line, or run `codex features enable hooks`."
            yield Problem(f"{file.path} turns hooks off under [features]", remedy)
        for file in _managed(here):
            if file.get("allow_managed_hooks_only"):
                problem = f"{file.path} sets allow_managed_hooks_only, so only managed hooks run"
                yield Problem(problem, "Ask your administrator to lift that.")
        faults = {
            file.path: list(self._untrusted(here, file)) for file in here.files if file.our_hooks
        }
        is_covered = not all(faults.values())  # One trusted installation is enough.
        for problem, remedy in (fault for each in faults.values() for fault in each):
            yield Problem(problem, remedy, is_note=is_covered)
        chosen = setup.deciding(configs, "sandbox_mode")
        if not chosen or chosen.get("sandbox_mode") != "danger-full-access":
            yield setup.sandbox_note(self.title, chosen.path if chosen else "The default mode")

    def trial_hazard(self, here: Situation) -> str | None:
        if os.path.exists(profile := here.system_path(_PROFILE)):
            return f"{profile} may set anything"
        for file in _managed(here):
            if keys := [key for key in file.data if _HAZARD.search(key)]:
                return f"{file.path} has {keys[0]}"
        return None

    def trial(self, here: Situation, trial: Trial) -> TrialRun:
        environ = {"CODEX_HOME": os.path.join(trial.home, ".codex")}
        lines = [_TRIAL_CONFIG.format(url=trial.url)]
        if _switched_off(self._configs(here)):
            lines.append("features.hooks = false")
        if self._trusts_project(here):
            lines.append(f'projects.{_quoted(trial.project)}.trust_level = "trusted"')
        files: dict[str, Any] = {}
        for file in (file for file in here.files if file.scope in trial.hooks):
            path = self.settings_path(file.scope, trial.project, environ)
            files[path] = {"hooks": trial.hooks[file.scope]}
            for event, group, index in file.our_hooks:
                state, key = self._state(here, file, event, group, index), _key(path, event, 0, 0)
                lines += (
                    f"hooks.state.{_quoted(key)}.{name} = {json.dumps(state[name])}"
                    for name in ("trusted_hash", "enabled")
                    if isinstance(state.get(name), (str, bool))
                )
        files[os.path.join(environ["CODEX_HOME"], "config.toml")] = "\n".join(dict.fromkeys(lines))
        return TrialRun(["exec", "--skip-git-repo-check", "go"], environ, files)

    def model_reply(self, command: str | None) -> list[dict[str, Any]]:
        text = [{"type": "output_text", "text": "done"}]
        item: dict[str, Any] = {"type": "message", "role": "assistant", "content": text}
        if command:
            item = {"type": "function_call", "call_id": "call_doctor", "name": "exec_command"}
            item["arguments"] = json.dumps({"cmd": command})
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        response = {"id": f"resp_{item['type']}", "usage": usage}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]

    def _own_config(self, here: Situation) -> ClientFile:
        path = os.path.join(self.directory(here.environ), "config.toml")
        return next(iter(_read_toml(path)), ClientFile(path, {}))

    def _configs(self, here: Situation) -> list[ClientFile]:
        """Every config.toml that applies here. The last one wins."""
        path = os.path.join(here.project, ".codex", "config.toml")
        of_project = _read_toml(path) if self._trusts_project(here) else []
        managed = _managed(here)
        defaults = [file for file in managed if os.path.basename(file.path) == _MANAGED[0]]
        return [*defaults, self._own_config(here), *of_project, *managed[len(defaults) :]]

    def _trusts_project(self, here: Situation) -> bool:
        config = self._own_config(here)
        places = {os.path.realpath(each) for each in (here.project, project_of(here.project))}
        return any(
            os.path.realpath(path) in places
            and config.get("projects", path, "trust_level") == "trusted"
            for path in config.table("projects")
        )

    def _state(self, here: Situation, file: ClientFile, event: str, *at: int) -> dict[str, Any]:
        config, paths = self._own_config(here), (file.path, os.path.realpath(file.path))
        linked = os.path.join(os.path.realpath(os.path.dirname(file.path)), "hooks.json")
        states = (
            config.table("hooks", "state", _key(path, event, *at)) for path in (*paths, linked)
        )
        return next(filter(None, states), {})

    def _untrusted(self, here: Situation, file: ClientFile) -> Iterator[tuple[str, str]]:
        if file.scope == "project" and not self._trusts_project(here):
            problem = f"Codex does not trust {here.project}, so it skips {file.path}"
            yield problem, "Start `codex` there, and trust the folder and then the hooks."
            return
        reasons: dict[str, list[str]] = {}
        for event, group, index in file.our_hooks:
            state = self._state(here, file, event, group, index)
            if state.get("enabled") is False:
                reasons.setdefault("are switched off", []).append(event)
            elif "trusted_hash" not in state:
                reasons.setdefault("are not trusted", []).append(event)
            elif state["trusted_hash"] != _digest(event, file.data["hooks"][event][group], index):
                reasons.setdefault("have changed since you trusted them", []).append(event)
        for reason, names in reasons.items():
            problem = f"The hooks in {file.path} for {', '.join(names)} {reason}"
            remedy = "Start `codex` and trust them when it asks, or turn them on under /hooks."
            yield f"{problem}, so Codex skips them", remedy


SETUP = CodexSetup()


def _managed(here: Situation) -> list[ClientFile]:
    paths = (here.system_path(f"/etc/codex/{name}") for name in _MANAGED)
    return _read_toml(*paths)


def _switched_off(configs: list[ClientFile]) -> ClientFile | None:
    for name in ("hooks", "codex_hooks"):  # The feature was renamed.
        if file := setup.deciding(configs, "features", name):
            return None if file.get("features", name) else file
    return None


def _snake_case(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def _key(path: str, event: str, *at: int) -> str:
    return ":".join((path, _snake_case(event), *map(str, at)))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _digest(event: str, group: Mapping[str, Any], index: int) -> str:
    """What Codex records when it is told to trust a hook. A test holds this to the real client."""
    hook = {"async": False, **group["hooks"][index]}
    matcher = {"matcher": group["matcher"]} if group.get("matcher") else {}
    identity = {"event_name": _snake_case(event), "hooks": [hook], **matcher}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
