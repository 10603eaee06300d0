"""ACL as it runs: checked expressions and forms, and the interpreter that ticks them."""
