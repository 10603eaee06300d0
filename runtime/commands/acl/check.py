import click

from qsl.errors import Diagnostic
from runtime.commands.options import robot_option


@click.command("check")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@robot_option(required=True)
@click.option(
    "--guard",
    "--cancel-guard",
    "guards",
    metavar="FILE.qsl",
    multiple=True,
    help="Check this guard file as well.",
)
def command(files: tuple[str, ...], robot: str, guards: tuple[str, ...]) -> None:
    """Check programs against a robot, with nothing attached."""
    import acl
    from runtime.drivers import create
    from runtime.guards import Guards
    from runtime.recording import Defined

    description = create(robot).robot
    problems: list[Diagnostic] = []
    modules = []
    for file in files:
        try:
            modules.append(acl.load(file))
            modules[-1].check(description)
        except acl.Error as error:
            problems += error.diagnostics
        else:
            click.echo(f"{file}: ok")
    try:
        loaded = Guards(guards, description)
        if len(modules) == len(files):
            loaded.require(Defined.by(description, *modules))
    except acl.Error as error:
        problems += error.diagnostics
    if problems:
        raise acl.Error.of(problems)
