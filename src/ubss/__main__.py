"""`python -m ubss` is `ubss`."""

import sys

from ubss.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
