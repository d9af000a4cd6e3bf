import click


@click.command("rules", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
