"""The failure that is shown to the user without a traceback."""


class HarnessError(Exception):
    """Something is missing, or did not install or start."""
