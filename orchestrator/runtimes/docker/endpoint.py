"""Which engine the user means, by DOCKER_HOST or a context, and connections to it."""

import os
import re
from typing import Any

from docker import APIClient
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import DockerException
from docker.utils import kwargs_from_env

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.messages import one_line
from orchestrator.runtimes.docker import ssh

# Short, so that a socket that never answers is given up soon.
_TIMEOUT_S = 15
_CAUSES_BY_KEYWORD = {
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted, or is for another name",
    "SSLError": "it refused our certificate, or speaks no TLS",
    "HTTP request to an HTTPS server": "it wants TLS; set DOCKER_TLS_VERIFY and DOCKER_CERT_PATH",
    "refused": "the connection was refused",
    "timed out": "the connection timed out",
    "NameResolutionError": "its name is unknown",
}


def _settings() -> dict[str, Any]:
    settings: dict[str, Any] = dict(kwargs_from_env())
    if "base_url" in settings:
        return settings
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    # The SDK would quietly take the default engine instead.
    if ContextAPI.get_context(name) is None:
        raise FairlapError(f"there is no Docker context {name!r}. `docker context ls` lists them.")
    return {**ContextAPI.kwargs_from_context(name), **settings}


class Endpoint:
    def __init__(self) -> None:
        try:
            self._settings = _settings()
        except (DockerException, OSError, ValueError) as error:
            raise FairlapError(
                f"cannot use Docker's settings: {str(error).rstrip('.')}. Check DOCKER_CERT_PATH "
                "and the current context."
            ) from None
        url = str(self._settings.get("base_url") or "")
        self.shown = re.sub(r"(://[^/:@]*):[^/@]*@", r"\1@", url) or "its default socket"
        # Such an engine is taken to see none of our files, even one on this machine.
        self.is_remote = bool(url) and not url.startswith(("unix:", "http+unix:", "npipe:", "/"))
        self._tunnel = ssh.tunnel(url) if url.startswith("ssh://") else None

    def _client(self, version: str) -> APIClient:
        if self._tunnel is None:
            api = APIClient(version=version, timeout=_TIMEOUT_S, **self._settings)
        else:
            api = APIClient(f"unix://{self._tunnel.socket}", version, _TIMEOUT_S)
            api.mount("http+docker://", ssh.SharedPool(str(self._tunnel.socket), _TIMEOUT_S))
        # Otherwise REQUESTS_CA_BUNDLE and https_proxy, which are meant for downloads, would apply.
        api.trust_env = False
        return api

    def connect(self, version: str | None = None) -> APIClient:
        if version is None:
            # A ping names no version, and is answered at once. Podman answers a request for its
            # version only after it has stored the image in hand, which can take minutes.
            with self._client("1.41") as asking:
                pong = asking.get(f"{asking.base_url}/_ping", timeout=_TIMEOUT_S)
                version = pong.headers.get("Api-Version")
                version = str(version or asking.version(api_version=False)["ApiVersion"])
        return self._client(version)

    def cause(self, error: Exception) -> str:
        """The cause of a failure to reach a remote engine, in words."""
        ssh_message = self._tunnel.complaint if self._tunnel else ""
        known = (
            words for sign, words in _CAUSES_BY_KEYWORD.items() if sign in f"{error!r} {error}"
        )
        return (ssh_message or next(known, one_line(str(error)))).strip().rstrip(".")
