"""The server's address and limits."""

from dataclasses import dataclass

from zhuyi.settings import require_range

MAX_ALTERNATIVES = 10


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    """The address to listen on. 0.0.0.0 opens the server to other machines."""
    port: int = 5000
    """The port to listen on."""
    api_key: str | None = None
    """Require this key. The variable ZHUYI_API_KEY keeps it out of the process list."""
    beam: int = 4
    """Hypotheses kept at each step of the search."""
    max_body_bytes: int = 1_000_000
    """The largest request."""
    max_characters: int = 100_000
    """The most text in one request."""
    max_queue: int = 256
    """The most requests in hand at once."""

    def __post_init__(self) -> None:
        require_range(self, "port", 0, 2**16)
        require_range(self, "beam", 1, 257)
        require_range(self, "max_body_bytes max_characters max_queue", 1)
