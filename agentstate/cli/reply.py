import click


@click.command("reply", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
