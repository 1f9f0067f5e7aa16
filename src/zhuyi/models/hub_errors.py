"""Why a download gave no model. They stand apart so that catching one imports no HTTP client."""

from zhuyi.errors import UserError


class HubError(UserError):
    """The model isn't cached, and can't be downloaded."""


class NoNetwork(HubError):
    """The server can't be reached, or mustn't be."""


class ServerFailure(NoNetwork):
    """The server timed out, failed or sent a damaged file, at every try. That may soon pass."""


class NoSuchModel(HubError):
    """There is no public model of that name, or no such revision."""


class NoAccess(HubError):
    """The model is gated, or the server refuses it."""
