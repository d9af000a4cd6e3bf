import click


@click.command("name", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
