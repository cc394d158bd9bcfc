"""The errors that are the user's to mend, and so are shown without a traceback."""


class UsageError(Exception):
    """Bad flags or bad input. Ends the run with exit status 2."""


class WriteError(UsageError):
    """A file or folder that cannot be written."""


class GoldenError(Exception):
    """A golden that is missing, damaged or stale. Fails the rows that need it."""


class NothingSelected(UsageError):
    """The flags leave no variant of a suite."""
