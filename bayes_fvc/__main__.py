"""`python -m bayes_fvc` is the `bayes-fvc` command."""

import sys

from bayes_fvc.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
