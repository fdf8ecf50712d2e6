import os
import sys

# `python -m` would let the working folder, which may be someone else's data, stand in for a module.
if sys.path[0] == os.getcwd():  # noqa: PTH109
    del sys.path[0]

from kdrop.cli import main

main(prog_name="kdrop")
