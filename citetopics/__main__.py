"""`python -m citetopics`."""

import sys

from citetopics.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
