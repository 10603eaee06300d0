import acl
from runtime.commands.formatting import fmt_command

command = fmt_command("acl", acl.reformat)
