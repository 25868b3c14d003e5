"""The library's statuses, as exceptions."""


class Error(Exception):
    """Bad input, or a failed operation."""

    __module__ = "foldplan"


class UsageError(Error, ValueError):
    """A wrong option."""

    __module__ = "foldplan"


class OverBudgetError(Error):
    """The work cannot be done inside the budgets. The message says what would do."""

    __module__ = "foldplan"
