"""When the command started. A training budget counts from here."""

import time

STARTED = time.monotonic()
