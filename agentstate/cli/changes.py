import click


@click.command("changes", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
