import click


@click.command("ask", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
