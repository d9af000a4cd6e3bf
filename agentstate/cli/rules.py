import click

from agentstate.api import State
from agentstate.cli._output import cwd_option, json_option, print_json, print_table, say, warn


@click.command("rules")
@click.option("--all", "everything", is_flag=True, help="Also list the rules that are off.")
@cwd_option(help="The project to list them for. Default: here.")
@json_option
def command(everything: bool, cwd: str, as_json: bool) -> None:
    """List every rule in force, with where it comes from.

    To switch a pack or a rule, put its name in `on` or `off` under [rules] in config.toml.

    \b
    Examples:
      agentstate rules
      agentstate rules --all --json
    """
    with State(lazy=True) as state:
        found = state.rules(cwd)
    rules = [rule for rule in found.rules if rule.enabled or everything]
    for fault in found.warnings:
        warn(fault)
    if as_json:
        print_json(rules)
        return
    rows = [
        (rule.id or "-", rule.verdict if rule.enabled else "off", rule.source, rule.matches)
        for rule in rules
    ]
    print_table(("RULE", "VERDICT", "SOURCE", "MATCHES"), rows)
    if not any(rule.pack and rule.enabled for rule in rules):
        say("No rule pack is on. `agentstate install --guards` turns on the usual ones.")
