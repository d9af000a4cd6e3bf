import click


@click.command("inbox", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
