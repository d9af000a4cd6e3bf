import click


@click.command("forget", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
