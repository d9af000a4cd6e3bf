import click


@click.command("rescue", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
