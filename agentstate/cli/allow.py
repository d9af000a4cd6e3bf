import click


@click.command("allow", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
