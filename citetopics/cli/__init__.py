"""The command line. Nothing here is public from Python.

A command is a module with `add_arguments(parser)` and `run(args)`, listed in `main.COMMANDS`. Its
docstring is its help. So that help answers at once, no module imports numpy, pandas, torch or
matplotlib until a command runs.
"""
