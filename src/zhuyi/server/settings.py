"""The server's address, keys and limits."""

import re
import secrets
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from zhuyi.errors import UserError, require
from zhuyi.reading.lines import read_all_lines
from zhuyi.settings import require_range

MAX_ALTERNATIVES = 10
MAX_TEXTS = 5000  # in one request

_WEB_ADDRESS = r"https?://[^\s/?#*@]+"
# A key may hold commas and spaces, and an empty variable must not pass for an unset one.
_Keys = Annotated[tuple[str, ...], Parameter(env_var_split=lambda _, value: [value])]


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    """The address to listen on. 0.0.0.0 opens the server to other machines."""
    port: int = 5000
    """The port to listen on."""
    public_url: str | None = None
    """Where clients reach this server, for links to files (the address that they asked)."""
    api_key: _Keys = ()
    """Require this key. Repeat it for several. The variable keeps it out of the process list."""
    api_key_file: Path | None = None
    """Require one of this file's keys, which stand one to a line."""
    require_key: bool = False
    """If no key is given, make one and print it. The container does so by default."""
    cors_origin: tuple[str, ...] = ()
    """Let pages from this origin call the server, or from any with *. Repeat it for several."""
    beam: int = 4
    """Hypotheses kept at each step of the search."""
    glossary: Path | None = None
    """A table of terms for every request. A request's own terms overrule them."""
    memory: Path | None = None
    """A translation memory for every request."""
    max_body_bytes: int = 1_000_000
    """The largest request, other than a file."""
    max_characters: int = 100_000
    """The most text in one request."""
    max_file_bytes: int = 20_000_000
    """The largest file."""
    max_file_characters: int = 1_000_000
    """The most text in one file."""
    max_queue: int = 256
    """The most requests in flight at once."""
    max_queue_characters: int = 2_000_000
    """The most text in flight at once."""
    max_stored_bytes: int = 200_000_000
    """The most memory for translated files that wait to be downloaded."""
    file_lifetime: float = 1800
    """Seconds until the link to a translated file expires."""
    body_timeout: float = 30
    """Seconds for a request to arrive. Each 100 kB that has arrived earns one more."""
    request_timeout: float = 600
    """Seconds until the work on a request is given up."""
    grace_period: float = 25
    """The most seconds from SIGTERM to the end of the process."""
    explainer: bool = True
    """Offer the explainer, if PyTorch is installed."""
    max_explanations: int = 4
    """The most requests to the explainer in flight at once. They run one at a time."""
    request_log: bool = False
    """Log a line of JSON for each request. It holds none of the user's text."""

    def __post_init__(self) -> None:
        require_range(self, "port", 0, 2**16)
        require_range(self, "beam", 1, 257)
        require_range(self, " ".join(name for name in vars(self) if name.startswith("max_")), 1)
        require_range(self, "file_lifetime body_timeout request_timeout", 0, 10**8, strict=True)
        require_range(self, "grace_period", 1, 10**6)
        require(
            self.public_url is None or re.fullmatch(rf"{_WEB_ADDRESS}[^\s?#]*", self.public_url),
            f"--public-url must be like https://example.com/translate, not '{self.public_url}'.",
        )
        _ = self.keys, self.origins  # so that a mistake is found before the models are loaded

    @property
    def makes_a_key(self) -> bool:
        return self.require_key and not (self.api_key or self.api_key_file)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """From the flag and the file, without the white space that secrets files leave."""
        if self.makes_a_key:
            return (secrets.token_urlsafe(24),)
        sources = [("--api-key (or ZHUYI_API_KEY)", text.split("\n")) for text in self.api_key]
        if self.api_key_file:
            sources.append((str(self.api_key_file), read_all_lines(self.api_key_file)))
        for name, lines in sources:
            if not any(map(str.strip, lines)):
                raise UserError(f"{name} is empty. Give a key, or leave the setting out.")
        return tuple(line.strip() for _, lines in sources for line in lines if line.strip())

    @cached_property
    def origins(self) -> tuple[str, ...]:
        """As a browser writes them: in lower case, with no default port and no final slash."""
        origins = [origin.strip().lower().removesuffix("/") for origin in self.cors_origin]
        for origin in origins:
            require(
                re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^\s/?#*@,]+", origin),
                f"--cors-origin must be * or like https://example.com:8443, not '{origin}'.",
            )
        return tuple(re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", each) for each in origins)
