import click


@click.command("lock", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
