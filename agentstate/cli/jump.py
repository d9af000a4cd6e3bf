import click


@click.command("jump", hidden=True)
def command() -> None:
    raise click.UsageError("This command is not available yet.")
