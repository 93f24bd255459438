"""Errors whose message is written for the user: the cause first, then the remedy."""


class RtlmsError(Exception):
    """The job could not be done. Commands exit with status 1."""


class UsageError(RtlmsError, ValueError):
    """A value or a combination of values is wrong. Commands exit with status 2."""
