"""The error that a user can put right."""


class UserError(ValueError):
    """Bad input. The message names the cause and the remedy; the command prints it alone."""


def require_at_least(minimum: float, **values: float) -> None:
    """Refuse any of the named values that is below `minimum`."""
    for name, value in values.items():
        if not value >= minimum:
            raise UserError(f"{name} must be at least {minimum}, not {value}.")
