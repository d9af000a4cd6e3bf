"""How Gemini CLI is given our hooks, what turns them off, and how it is tried."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from agentstate.base.files import expand_user
from agentstate.clients import setup
from agentstate.clients.gemini import EVENTS
from agentstate.clients.setup import ClientFile, Launch, Problem, Situation, Trial, TrialRun

_HOOK_NAME = "agentstate"
"""Without a name, Gemini shows the whole command whenever the hook runs."""
_CARRIED = {name: f"${name}" for name in ("AGENTSTATE_HOME", "AGENTSTATE_DISABLE")}
"""In GitHub Actions, Gemini strips its hooks' environment. It still fills these in from its own."""
_UNSET_UNFILLED = [f'case "${name}" in [$]{name}) unset {name};; esac' for name in _CARRIED]
_SYSTEM = {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:/ProgramData/gemini-cli"}
_HAZARD = re.compile(r"(?i)'[^']*(command|url|endpoint|auth|sandbox|unreadable)[^']*':")
_TRIAL_SETTINGS = {
    "model": {"name": "gemini-2.5-flash"},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class GeminiSetup(setup.Setup):
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    note = "Gemini runs hooks only in a folder that you trust: accept it when `gemini` asks."
    allows_comments = True
    other_commands = ("mcp", "extensions")
    off_switches: Mapping[str, str] = {"GEMINI_SANDBOX": "--sandbox"}
    hooked = EVENTS
    hooks_file = ".gemini/settings.json"
    directory_variable = "GEMINI_CLI_HOME"
    shell_directory = '"${GEMINI_CLI_HOME:-$HOME}/.gemini"'

    def directory(self, environ: Mapping[str, str]) -> str:
        home = expand_user(environ.get("GEMINI_CLI_HOME", "").strip() or "~", environ)
        return os.path.join(home, ".gemini")

    def hook(self, launch: Launch, event: str, seconds: int) -> dict[str, Any]:
        command = _past_expansion(launch.shell(EVENTS[event], first=_UNSET_UNFILLED))
        hook = {"name": _HOOK_NAME, "type": "command", "command": command}
        return {**hook, "env": _CARRIED, "timeout": seconds * 1000}

    def problems(self, here: Situation) -> Iterator[Problem]:
        files = _all_files(here)
        if file := _switched_off(files):
            remedy = 'Remove "enabled" there, and take "agentstate" out of "disabled".'
            yield Problem(f'{file.path} turns our hooks off in "hooksConfig"', remedy)
        if not self._trusts_folder(here):
            problem = f"Gemini does not trust {here.cwd}, so it runs no hook there"
            # With no file of trusted folders, Gemini has never run, and will ask when it does.
            is_new = not os.path.exists(self._trust_path(here))
            yield Problem(problem, "Start `gemini` there and trust the folder.", is_note=is_new)
        if source := _sandbox(here):
            yield Problem(
                f"{source} puts Gemini in its sandbox, where hooks cannot reach agentstate's home,"
                " so nothing is delivered or guarded",
                "Turn the sandbox off. agentstate cannot work inside it.",
            )

    def trial_hazard(self, here: Situation) -> str | None:
        if source := _sandbox(here):
            return f"{source} would start a sandbox"
        for file in _all_files(here):
            if file.scope == "managed" and (found := _HAZARD.search(repr(file.data))):
                return f"{file.path} has {found[0][1:-2]}"
        return None

    def trial(self, here: Situation, trial: Trial) -> TrialRun:
        environ = {
            "HOME": trial.home,
            "GEMINI_API_KEY": "dummy-key-for-agentstate-doctor",
            "GOOGLE_GEMINI_BASE_URL": trial.url,
            "GEMINI_CLI_NO_RELAUNCH": "1",
        }
        user = {**_TRIAL_SETTINGS, "hooks": trial.hooks.get("user", {})}
        if _switched_off(_all_files(here)):
            user["hooksConfig"] = {"enabled": False}
        trust = "TRUST_FOLDER" if self._trusts_folder(here) else "DO_NOT_TRUST"
        files = {
            self.settings_path("user", "", environ): user,
            self.settings_path("project", trial.project, environ): {
                "hooks": trial.hooks.get("project", {})
            },
            os.path.join(self.directory(environ), "trustedFolders.json"): {trial.project: trust},
            os.path.join(trial.project, ".env"): "",  # This hides any .env further up.
        }
        return TrialRun(["--yolo", "-p", "go"], environ, files)

    def model_reply(self, command: str | None) -> list[dict[str, Any]]:
        call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        content = {"role": "model", "parts": [call if command else {"text": "done"}]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]

    def _trust_path(self, here: Situation) -> str:
        default = os.path.join(self.directory(here.environ), "trustedFolders.json")
        return here.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or default

    def _trusts_folder(self, here: Situation) -> bool:
        """The rule with the longest path decides."""
        keys = ("security", "folderTrust", "enabled")
        file = setup.deciding([file for file in _all_files(here) if file.scope != "project"], *keys)
        is_unchecked = file and not file.get(*keys)
        if is_unchecked or setup.is_on(here.environ.get("GEMINI_CLI_TRUST_WORKSPACE")):
            return True
        rules = next((file.data for file in setup.read_files(self._trust_path(here))), {})
        for folder in sorted(rules, key=len, reverse=True):
            covered = os.path.dirname(folder) if rules[folder] == "TRUST_PARENT" else folder
            if setup.is_within(here.cwd, covered):
                return bool(rules[folder] != "DO_NOT_TRUST")
        return False


SETUP = GeminiSetup()


def _past_expansion(command: str) -> str:
    """Gemini fills in `$NAME` and `${NAME:-default}` itself, and leaves these forms to `sh`."""
    return re.sub(r"\$(\w+)", r"${\1-}", command.replace(":-", ":="))


def _all_files(here: Situation) -> list[ClientFile]:
    """Every settings file that applies here. The last one wins."""
    directory = here.system_path(_SYSTEM.get(sys.platform, "/etc/gemini-cli"))
    defaults = (
        here.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or f"{directory}/system-defaults.json"
    )
    system = here.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{directory}/settings.json"
    return [*setup.read_files(defaults), *here.files, *setup.read_files(system)]


def _switched_off(files: list[ClientFile]) -> ClientFile | None:
    file = setup.deciding(files, "hooksConfig", "enabled")
    if file and file.get("hooksConfig", "enabled") is False:
        return file
    listing = (
        file for file in files if repr(_HOOK_NAME) in repr(file.get("hooksConfig", "disabled"))
    )
    return next(listing, None)


def _sandbox(here: Situation) -> str | None:
    """What turns the sandbox on, if anything does."""
    if text := here.environ.get("GEMINI_SANDBOX", "").strip().lower():
        return None if text in ("0", "false") else "GEMINI_SANDBOX"
    if not (file := setup.deciding(_all_files(here), "tools", "sandbox")):
        return None
    value = file.get("tools", "sandbox")
    return file.path if (value.get("enabled") if isinstance(value, dict) else value) else None
