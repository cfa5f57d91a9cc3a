"""`python -m gradlint`."""

import os
import sys

# With `-m` the working directory comes first on the path, where a checked file such as signal.py
# would be imported in place of the standard library's.
if sys.path and sys.path[0] in ("", os.getcwd()):
    del sys.path[0]

from gradlint.cli import main

sys.exit(main())
