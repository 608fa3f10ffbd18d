"""`python run.py ARGS` is `ubss run ARGS`."""

import sys

from ubss.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
