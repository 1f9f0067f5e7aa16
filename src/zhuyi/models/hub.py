"""A model's files from the Hugging Face hub, fetched one by one and then served from its cache."""

from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from zhuyi.errors import UserError

_TIMEOUT_SECONDS = 15


class HubRepository:
    def __init__(self, name: str) -> None:
        self.name = name

    def cached(self, file: str) -> bool:
        return isinstance(huggingface_hub.try_to_load_from_cache(self.name, file), str)

    def fetch(self, file: str) -> Path | None:
        """The file's local path, or None if the model has no such file."""
        try:
            known = huggingface_hub.try_to_load_from_cache(self.name, file)
            if known is not None:  # a path, or a marker for a file known to be absent
                return Path(known) if isinstance(known, str) else None
            found = huggingface_hub.hf_hub_download(self.name, file, etag_timeout=_TIMEOUT_SECONDS)
            return Path(found)
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError:
            raise UserError(
                f"{self.name} is gated. Accept its terms on the hub, and set HF_TOKEN."
            ) from None
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise UserError(
                f"There is no folder {self.name}, and the hub has no public model of that name."
            ) from None
        except Exception as error:  # the HTTP client's errors share no base with the hub's
            raise self._failure(file, error) from None

    def _failure(self, file: str, error: Exception) -> UserError:
        cause = error.__cause__ or error
        if (response := getattr(cause, "response", None)) is not None:
            return UserError(
                f"There is no folder {self.name}, and the hub refused its {file} "
                f"(HTTP {response.status_code}). Check the name."
            )
        if isinstance(cause, OSError) and cause.filename:
            return UserError(f"Can't write {cause.filename}: {cause.strerror}.")
        return UserError(
            f"Can't reach the hub to download {file} of {self.name}, and it isn't cached. "
            "Check the network, or give a model folder."
        )
