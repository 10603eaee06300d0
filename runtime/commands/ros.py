"""What the commands that make a ROS 2 node share."""

import shlex

import click


def _words(_: click.Context, __: click.Parameter, command: str | None) -> list[str]:
    try:
        return shlex.split(command or "")
    except ValueError as error:
        raise click.BadParameter(str(error).lower()) from None


python_option = click.option(
    "--python",
    metavar="COMMAND",
    callback=_words,
    help="ROS's Python, which may begin with ssh or docker exec.  [default: the first python3 with rclpy]",
)
