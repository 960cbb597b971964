"""Errors for the operator, as opposed to refusals for a caller."""


class OperatorError(Exception):
    """Something that the operator has to put right. The text says what to do, and is shown with no traceback."""
