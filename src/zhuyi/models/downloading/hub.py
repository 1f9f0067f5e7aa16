"""A model's files from the Hugging Face hub, fetched one by one and then served from its cache."""

import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from zhuyi.errors import UserError
from zhuyi.files import file_digest
from zhuyi.models.downloading.transfer import is_transient, megabytes, with_retries
from zhuyi.models.folder import CONFIG
from zhuyi.models.hub_errors import NoAccess, NoNetwork, NoSuchModel, ServerFailure
from zhuyi.models.pretrained.checkpoint import Repository
from zhuyi.system import is_offline

_TIMEOUT_SECONDS = 5
# The HTTP client's errors for a server that is slow or hangs up. Its package's name varies.
_TRANSIENT_ERRORS = {"TimeoutException", "ReadError", "RemoteProtocolError"}

log = logging.getLogger(__name__)


class HubRepository(Repository):
    def __init__(self, name: str) -> None:
        """`name` may end in `@` and a branch, a tag, a commit or `refs/pr/N`."""
        super().__init__(name)
        self._id, _, revision = name.partition("@")
        self._revision = revision or "main"
        self._unreachable: NoNetwork | None = None

    def cached(self, file: str) -> bool:
        return isinstance(self._in_cache(file), str)

    def fetch(self, file: str) -> Path | None:
        if (known := self._in_cache(file)) is not None:  # a path, or the mark of an absent file
            return Path(known) if isinstance(known, str) else None
        if self._size(file) is None:
            return None
        with self._explaining_failures(file):
            path = Path(self._download(file))
            blob = path.resolve()  # the cache names a large file by its SHA-256
            if re.fullmatch("[0-9a-f]{64}", blob.name) and file_digest(blob) != blob.name:
                path.unlink()
                blob.unlink()
                raise ServerFailure(f"{file} of {self.name} arrived damaged: it fails its hash.")
        return path

    def announce(self, files: Sequence[str]) -> None:
        if size := sum(self._size(file) or 0 for file in files if self._in_cache(file) is None):
            log.warning("Downloading %s of weights for %s.", megabytes(size), self.name)

    def _in_cache(self, file: str) -> object:
        with self._explaining_failures(file):
            return huggingface_hub.try_to_load_from_cache(self._id, file, revision=self._revision)

    def _download(self, file: str) -> str:
        return huggingface_hub.hf_hub_download(
            self._id, file, revision=self._revision, etag_timeout=_TIMEOUT_SECONDS
        )

    def _size(self, file: str) -> int | None:
        """None if the file is absent. Every request to the hub comes after this one."""
        if self._unreachable:
            raise self._unreachable
        try:
            return with_retries(lambda: self._ask_for_size(file))
        except NoNetwork as failure:
            self._unreachable = failure
            raise

    def _ask_for_size(self, file: str) -> int | None:
        with self._explaining_failures(file):
            if is_offline():
                raise errors.OfflineModeIsEnabled
            url = huggingface_hub.hf_hub_url(self._id, file, revision=self._revision)
            try:
                found = huggingface_hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
            except errors.RemoteEntryNotFoundError as error:
                self._stay_on_the_cached_commit(error.response.headers.get("X-Repo-Commit"))
                with suppress(errors.RemoteEntryNotFoundError):
                    self._download(file)  # which has the cache mark it as absent
                return None
            except errors.HfHubHTTPError as error:
                is_plain = type(error) is errors.HfHubHTTPError  # a mirror's 404 says no more
                if is_plain and error.response.status_code == 404 and file != CONFIG:
                    return None
                raise
            has_moved = self._stay_on_the_cached_commit(found.commit_hash)
            return self._ask_for_size(file) if has_moved else found.size or 0

    def _stay_on_the_cached_commit(self, commit: str | None) -> bool:
        """A branch may have moved since the first files came. Returns whether it has."""
        config = self._in_cache(CONFIG)
        cached = Path(config).parent.name if isinstance(config, str) else None
        if not commit or not cached or cached in (commit, self._revision):
            return False
        self._revision = cached
        return True

    @contextmanager
    def _explaining_failures(self, file: str) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # the HTTP client's errors share no base with the hub's
            if isinstance(error, OSError) and error.filename:
                raise UserError(f"Can't write {error.filename}: {error.strerror}.") from error
            is_wrapped = isinstance(error, errors.LocalEntryNotFoundError)
            raise self._failure(file, (is_wrapped and error.__cause__) or error) from None

    def _failure(self, file: str, error: BaseException) -> UserError:
        status = getattr(getattr(error, "response", None), "status_code", 0)
        if isinstance(error, errors.GatedRepoError):
            return NoAccess(f"{self._id} is gated. Accept its terms on the hub, and set HF_TOKEN.")
        if isinstance(error, errors.RevisionNotFoundError):
            return NoSuchModel(f"{self._id} has no revision '{self._revision}'.")
        if status == 404 or isinstance(
            error, errors.RepositoryNotFoundError | errors.HFValidationError
        ):
            return NoSuchModel(
                f"There is no folder {self.name}, and the hub has no public model of that name. "
                "A private one needs HF_TOKEN."
            )
        if status in (401, 403):
            return NoAccess(
                f"There is no folder {self.name}, and the hub refuses access to that model "
                f"(HTTP {status}). Check the name, and HF_TOKEN."
            )
        if isinstance(error, errors.OfflineModeIsEnabled):
            return NoNetwork(f"{self.name} isn't downloaded, and Zhuyi is told to stay offline.")
        lead = f"Can't reach the hub to download {file} of {self.name}, and it isn't cached."
        if status:
            kind = ServerFailure if is_transient(status) else NoNetwork
            return kind(f"{lead} It answers HTTP {status}; try again later.")
        if _TRANSIENT_ERRORS & {each.__name__ for each in type(error).__mro__}:
            return ServerFailure(f"{lead} It is too slow, or hangs up; try again later.")
        return NoNetwork(f"{lead} Check the network, or give a model folder.")


def remove_from_cache(name: str) -> int:
    """Delete every revision of a model from the hub's cache. Returns the bytes that it frees."""
    with suppress(errors.CacheNotFound):
        cache = huggingface_hub.scan_cache_dir(constants.HF_HUB_CACHE)
        found = [repo for repo in cache.repos if (repo.repo_type, repo.repo_id) == ("model", name)]
        for repo in found:  # not by its commits, which a fork may share
            shutil.rmtree(repo.repo_path)
        return sum(repo.size_on_disk for repo in found)
    return 0
