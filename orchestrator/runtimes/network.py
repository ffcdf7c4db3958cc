"""The network settings for builds and downloads, and keeping their secrets out of logs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.store import hostpaths

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
CONDA_CHANNEL_VARIABLE = "FAIRLAP_CONDA_CHANNEL"
ADVICE = "Behind a proxy or without a bridge, see --ca-bundle, --proxy and --build-network"


@dataclass(frozen=True, repr=False)
class Network:
    build_network: str | None
    ca_bundle: Path | None
    index_url: str | None
    # The proxy variables in both upper and lower case, since programs differ in which they read.
    proxies: dict[str, str]
    # A mirror of conda-forge.
    conda_channel: str | None = None

    @classmethod
    def of(cls, options: Options) -> "Network":
        bundle = hostpaths.reach(options.ca_bundle) if options.ca_bundle else None
        if bundle and not bundle.is_file():
            raise UsageError(
                f"--ca-bundle: {options.ca_bundle} is no file. Give a PEM file of certificates."
            )
        proxies = {
            name: value
            for name in _PROXY_VARIABLES
            if (value := os.environ.get(name) or os.environ.get(name.upper()))
        }
        if options.proxy:
            proxies |= {"http_proxy": options.proxy, "https_proxy": options.proxy}
        proxies |= {name.upper(): value for name, value in proxies.items()}
        conda_channel = os.environ.get(CONDA_CHANNEL_VARIABLE) or None
        return cls(options.build_network, bundle, options.index_url, proxies, conda_channel)

    def variables(self) -> dict[str, str]:
        """The environment variables for programs that download on this host."""
        variables = dict(self.proxies)
        if self.ca_bundle:
            variables |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(self.ca_bundle))
        if self.index_url:
            variables["UV_DEFAULT_INDEX"] = self.index_url
        return variables

    def redact(self, text: str) -> str:
        text = re.sub(r"(?<=://)[^/@\s]+@", "", text)
        addresses = [v for name, v in self.proxies.items() if name.lower() != "no_proxy"]
        if self.conda_channel and "://" in self.conda_channel:
            addresses.append(self.conda_channel)
        for address in filter(None, [self.index_url, *addresses]):
            bare = re.sub(r"^\w+://([^/@]*@)?", "", address).rstrip("/")
            text = text.replace(bare, "<hidden>") if bare else text
        return text
