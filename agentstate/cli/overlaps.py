import click


@click.command("overlaps", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
