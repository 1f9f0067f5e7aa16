"""Why the hub gave no model. They stand apart so that catching one imports no HTTP client."""

from zhuyi.errors import UserError


class HubError(UserError):
    """The model isn't cached, and can't be downloaded."""


class NoNetwork(HubError):
    """The hub can't be reached, or is failing."""


class NoSuchModel(HubError):
    """The hub has no public model of that name, or no such revision."""


class NoAccess(HubError):
    """The model is gated, or the hub refuses the token."""
