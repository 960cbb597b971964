"""mitmproxy's options: those that Sluicegate sets, and those that it won't run with."""

import ssl
from pathlib import Path
from typing import Any

import certifi
from mitmproxy.options import Options
from mitmproxy.proxy.mode_specs import ProxyMode

from sluicegate.files import write_whole
from sluicegate.settings import Settings

_UNCHECKED = "would let traffic pass unchecked"
UNSAFE_OPTIONS = {
    "ssl_insecure": "would give secrets to a host whose certificate isn't verified",
    "ignore_hosts": _UNCHECKED,
    "allow_hosts": _UNCHECKED,
    "tcp_hosts": _UNCHECKED,
    "udp_hosts": _UNCHECKED,
    "stream_large_bodies": _UNCHECKED,
    "validate_inbound_headers": "would let through requests that can be read in two ways",
    "intercept": "would let a request be edited after it was checked",
    "client_replay": "would send requests that no server made",
    "client_certs": "would lend a credential that no rule binds to a destination",
    "upstream_auth": "would send a credential that no rule binds to a destination",
    "proxyauth": "can't be checked, since the proxy password names the session",
    "emudhra": "would sign with a key that others hold",
    "emudhra_old": "would sign with a key that others hold",
}
"""Each has to keep its default, and why."""
MODES = ("regular", "transparent")


def unsafe_options(options: Options) -> list[str]:
    """A sentence for each option that has to be put back."""
    problems = [
        f"The option {name} {why}; leave it unset."
        for name, why in UNSAFE_OPTIONS.items()
        if name in options and getattr(options, name) != options.default(name)
    ]
    if any(ProxyMode.parse(spec).type_name not in MODES for spec in options.mode):
        problems.append(f"Only the modes {' and '.join(MODES)} can be enforced; leave the others out.")
    return problems


def trust_options(settings: Settings) -> dict[str, Any]:
    """Signs with the state folder's CA, and trusts the system's roots and --upstream-ca."""
    folder, system = settings.state.private_ca.parent, ssl.get_default_verify_paths()
    files = [Path(system.cafile or certifi.where()), *filter(None, [settings.upstream_ca])]
    bundle = folder / "upstream-roots.pem"
    write_whole(bundle, b"\n".join(file.read_bytes().removeprefix(b"\xef\xbb\xbf") for file in files))
    return {
        "confdir": str(folder),
        "ssl_verify_upstream_trusted_ca": str(bundle),
        "ssl_verify_upstream_trusted_confdir": system.capath,
    }
