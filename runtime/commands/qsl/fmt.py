import qsl
from runtime.commands.formatting import fmt_command

command = fmt_command("qsl", qsl.reformat)
