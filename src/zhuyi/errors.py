"""The one exception that a caller needs to know."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and, where known, the fix."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
