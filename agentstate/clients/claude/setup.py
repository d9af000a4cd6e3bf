"""How Claude Code is given our hooks, what turns them off, and how it is tried."""

import glob
import json
import os
import plistlib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from agentstate import events
from agentstate.base.times import DAY
from agentstate.clients import setup
from agentstate.clients.claude import mod
from agentstate.clients.claude.sessions import ALONE, WORKER_VARIABLE, config_directory
from agentstate.clients.setup import ClientFile, Groups, Launch, Problem, Situation, Trial, TrialRun

_OLD_EVENTS = (
    events.SESSION_START,
    events.SESSION_END,
    events.SUBAGENT_START,
    events.SUBAGENT_STOP,
    events.PROMPT,
    events.PRE_TOOL,
    "PermissionRequest",
    events.STOP,
)
"""The events that 2.0.77 knows. Before 2.1.101, an unknown one voids a file and its deny rules."""
_AFTER_CALL = (events.POST_TOOL, events.TOOL_FAILURE)
_NEW_EVENTS = (
    events.STOP_FAILURE,
    events.MCP_QUESTION,
    events.TEAMMATE_IDLE,
    events.CWD_CHANGED,
    events.FILE_CHANGED,
)
_FOR_COPILOT = {"bash": "exit 0", "powershell": "exit 0"}
"""Copilot prefers these keys, which Claude Code ignores. It would run `command` without `args`,
and deny the call when a bare Python failed to run the payload as a program."""
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
_PROFILE = "/Library/Managed Preferences/com.anthropic.claudecode.plist"
_SWITCHES = ("disableAllHooks", "allowManagedHooksOnly")
_HAZARD = re.compile(
    r"(?i)helper|refresh|export|wrapper|login|gateway|provider|url|endpoint|command|mcpServers$"
    r"|^(statusLine|fileSuggestion|enabledPlugins|extraKnownMarketplaces|\(unreadable\))$"
)
_HARMLESS_VARIABLE = re.compile(r"(CLAUDE_CODE_)?DISABLE_\w+|CLAUDE_CODE_(SAFE_MODE|SIMPLE)")


class ClaudeSetup(setup.Setup):
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    oldest = (2, 1, 139)
    scopes = ("user", "project", "local")
    permissions = tuple(f"Bash(agentstate {name} *)" for name in ("ack", "show", "reply"))
    has_extras = True
    other_commands = ("mcp", "agents", "daemon", "doctor", "plugin", "remote-control", "update")
    off_switches: Mapping[str, str] = {
        "CLAUDE_CODE_SAFE_MODE": "--safe-mode",
        "CLAUDE_CODE_SIMPLE": "--bare",
    }
    hooks_file = ".claude/settings.json"
    directory_variable = "CLAUDE_CONFIG_DIR"
    shell_directory = '"${CLAUDE_CONFIG_DIR:-$HOME/.claude}"'
    # The first pattern finds the command for Windows, and the second the one for `sh`.
    # A program that drives the client may have told it to load the project's settings alone.
    personal_hooks_test = (
        "grep -qsF -e 'agentstate_hook.main()' -e '/agentstate_hook.sh\\\"'"
        f' {shell_directory}/settings.json "${{CLAUDE_PROJECT_DIR:-.}}/.claude/settings.local.json"'
        ' && case ${CLAUDE_CODE_ENTRYPOINT-} in sdk*) words=$(ps -ww -o args= -p "$PPID") &&'
        ' [ "${words#*--setting-sources}" = "$words" ] ;; esac 2>/dev/null'
    )

    def directory(self, environ: Mapping[str, str]) -> str:
        return config_directory(environ)

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        if scope == "local":
            return os.path.join(project, ".claude", "settings.local.json")
        return super().settings_path(scope, project, environ)

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> Groups:
        """A shared file names only old events, so it hears of each call and not of each batch."""
        if launch.is_shared:
            names = [*_OLD_EVENTS, *(name for name in _AFTER_CALL if name in extra)]
        else:
            names = [*_OLD_EVENTS, events.TOOL_BATCH, *_NEW_EVENTS, *extra]
        if launch.worker == ALONE:
            names = [name for name in names if name not in mod.PER_CALL]
        groups = {name: [_group(launch, name, "", extra.get(name, 0))] for name in names}
        for name in _AFTER_CALL if launch.is_shared else ():
            seconds = extra.get(events.TOOL_BATCH, 0)
            groups.setdefault(name, []).append(_group(launch, name, setup.BATCH, seconds))
        return groups

    def companions(self, launch: Launch, project: str) -> dict[str, Any]:
        """The newer events go in a plugin of the project's, which older clients never open."""
        if not launch.is_shared:
            return {}
        root = os.path.join(project, ".claude", "skills", "agentstate-events")
        about = "Written by `agentstate install`: hooks that older clients must not see."
        hooks = {name: [_group(launch, name, setup.SPARE, 0)] for name in _NEW_EVENTS}
        manifest = {"name": "agentstate-events", "description": about}
        return {
            os.path.join(root, ".claude-plugin", "plugin.json"): manifest,
            os.path.join(root, "hooks", "hooks.json"): {"hooks": hooks},
        }

    def plugin_files(
        self, launch: Launch, hooks_path: str, handlers: setup.Handlers
    ) -> dict[str, str]:
        return mod.files(launch, hooks_path, handlers) if launch.worker else {}

    def too_old(self, version: setup.Version) -> str:
        if version < (2, 1, 101):
            return "ignores a whole settings file, deny rules and all, over one event that it lacks"
        return "lacks parts of the hook interface that agentstate needs"

    def problems(self, here: Situation) -> Iterator[Problem]:
        remote = os.path.join(self.directory(here.environ), "remote-settings.json")
        managed = self.managed(here) + setup.read_files(remote, parse=json.loads)
        files = [*here.files, *managed]
        ask = "Ask your administrator to lift that, or to deploy `agentstate install --print`."
        if file := setup.turning_on(files, "disableAllHooks"):
            remedy = (
                "Ask your administrator to lift that." if file in managed else "Remove that key."
            )
            yield Problem(f'{file.path} sets "disableAllHooks", so no hook runs', remedy)
        is_managed = any("agentstate_hook" in str(file.get("hooks")) for file in managed)
        for file in () if is_managed else managed:
            if key := _managed_only(file):
                yield Problem(f'{file.path} sets "{key}", so only managed hooks run', ask)
        file = setup.deciding(files, "enabledPlugins", mod.PLUGIN)
        is_alone = any(each.get("env", WORKER_VARIABLE) == ALONE for each in files)
        if is_alone and file and not file.get("enabledPlugins", mod.PLUGIN):
            remedy = 'Remove it from "enabledPlugins", or run `agentstate install --no-worker`.'
            yield Problem(f"{file.path} disables {mod.PLUGIN}, which serves tool calls", remedy)
        for name in self.off_switches:
            file = setup.deciding(files, "env", name)
            if setup.is_on(file.get("env", name) if file else here.environ.get(name)):
                problem = f"{file.path if file else 'Your shell'} sets {name}, so no hook runs"
                yield Problem(problem, "Unset it, then restart the client.")
        if file := setup.turning_on(files, "sandbox", "enabled"):
            yield setup.sandbox_note(self.title, file.path)

    def variables(self, file: ClientFile) -> dict[str, str]:
        return {name: str(value) for name, value in file.table("env").items()}

    def plugins(self, files: Sequence[ClientFile]) -> dict[str, str]:
        enabled = {name: on for file in files for name, on in file.table("enabledPlugins").items()}
        return {name.partition("@")[0].lower(): name for name, on in enabled.items() if on}

    def trial_hazard(self, here: Situation) -> str | None:
        servers = setup.read_files(f"{_managed_directory(here)}/managed-mcp.json", parse=json.loads)
        for file in (*self.managed(here), *servers):
            keys = [key for key, value in file.data.items() if value and _HAZARD.search(key)]
            keys += [name for name in file.table("env") if not _HARMLESS_VARIABLE.fullmatch(name)]
            if keys:
                return f"{file.path} has {keys[0]}"
        return None

    def trial(self, here: Situation, trial: Trial) -> TrialRun:
        environ = {
            "HOME": trial.home,
            "CLAUDE_CONFIG_DIR": os.path.join(trial.home, ".claude"),
            "ANTHROPIC_API_KEY": "sk-ant-dummy-key-for-agentstate-doctor",
            "ANTHROPIC_BASE_URL": trial.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        files: dict[str, Any] = {}
        for file in here.files:
            switches = {key: bool(file.get(key)) for key in _SWITCHES if key in file.data}
            env = {
                key: text for key, text in self.variables(file).items() if key in self.off_switches
            }
            path = self.settings_path(file.scope, trial.project, environ)
            data = files.setdefault(path, {"env": {}, "hooks": trial.hooks.get(file.scope, {})})
            data.update(switches, env=data["env"] | env)
            if (is_on := file.get("enabledPlugins", mod.PLUGIN)) is not None:
                data["enabledPlugins"] = {mod.PLUGIN: bool(is_on)}
        plugin = ["--plugin-dir", trial.plugin] if trial.plugin else []
        return TrialRun(["-p", "go", *plugin, "--allowedTools", "Bash"], environ, files)

    def model_reply(self, command: str | None) -> list[dict[str, Any]]:
        block: dict[str, Any] = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "done"}
        if command:
            block = {"type": "tool_use", "id": "toolu_doctor", "name": "Bash", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{block['type']}", "type": "message", "role": "assistant"}
        stop = {"stop_reason": "tool_use" if command else "end_turn"}
        return [
            {
                "type": "message_start",
                "message": {**message, "model": "none", "content": [], "usage": usage},
            },
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]

    def managed(self, here: Situation) -> list[ClientFile]:
        directory = _managed_directory(here)
        parts = sorted(glob.glob(f"{glob.escape(directory)}/managed-settings.d/*.json"))
        files = setup.read_files(f"{directory}/managed-settings.json", *parts, parse=json.loads)
        profile = Path(here.system_path(_PROFILE))
        for path in (profile, *profile.parent.glob(f"*/{profile.name}")):  # Each user has a folder.
            if path.exists():
                try:
                    files.append(ClientFile(str(path), dict(plistlib.loads(path.read_bytes()))))
                except (OSError, ValueError, TypeError):
                    files.append(ClientFile(str(path), {setup.UNREADABLE: True}))
        return files


SETUP = ClaudeSetup()


def _group(launch: Launch, event: str, role: str, seconds: float) -> dict[str, Any]:
    hook: dict[str, Any] = {"type": "command", "command": launch.shell(event, role)}
    if launch.argv:
        hook.update(command=launch.argv[0], args=list(launch.argv[1:]), **_FOR_COPILOT)
    hook["timeout"] = setup.TIMEOUT + round(seconds)
    if event == events.PERMISSION:
        hook["timeout"] = round(DAY)  # The hook may wait for the person's `answer`.
    if launch.is_shared:
        hook["onFailure"] = "continue"  # On Windows a failed shell hook otherwise blocks the call.
    if event == events.FILE_CHANGED:
        hook["asyncRewake"] = True
    return {"hooks": [hook]}


def _managed_directory(here: Situation) -> str:
    return here.system_path(_MANAGED.get(sys.platform, "/etc/claude-code"))


def _managed_only(file: ClientFile) -> str | None:
    """The key by which an organisation shuts out hooks in its users' own settings."""
    locked = file.get("strictPluginOnlyCustomization")
    if locked is True or (isinstance(locked, list) and "hooks" in locked):
        return "strictPluginOnlyCustomization"
    return "allowManagedHooksOnly" if file.get("allowManagedHooksOnly") else None
