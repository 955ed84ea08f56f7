"""One module for each command, named as the command is.

A module's docstring is its help. It defines `add_arguments(parser)` and `run(arguments)`, which may
return an exit status, and it imports anything heavy inside `run`, so that `--help` stays quick.
"""
