"""Connect to someone else's scheduler, over TLS unless it is on this machine."""

import ipaddress
import ssl
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

import dask
from dask.utils import parse_timedelta
from distributed import Client, Security
from distributed.comm.addressing import get_address_host_port, parse_address
from distributed.versions import VersionMismatchWarning

from reelsift.errors import UsageError
from reelsift.settings import Settings

_ENCRYPTED = ("tls", "wss")
_CONNECT_S, _CLOSE_S = 10, 5
_NO_WORKER = "15 minutes"  # a batch system's workers wait in its queue


def route(settings: Settings) -> tuple[str, Security]:
    """The scheduler's full address and our credentials, checked without touching the network."""
    address = (settings.scheduler or "").strip()
    files = {
        "tls_ca_file": settings.tls_ca,
        "tls_client_cert": settings.tls_cert,
        "tls_client_key": settings.tls_key,
    }
    given = {name: str(path) for name, path in files.items() if path}
    if settings.tls_cert and not settings.tls_key:
        given["tls_client_key"] = str(settings.tls_cert)  # not the key of Dask's configuration
    security = Security(require_encryption=True, **given) if given else Security()
    scheme, place = parse_address(address)
    scheme = "tls" if security.require_encryption and "://" not in address else scheme.lower()
    address = f"{scheme}://{place.rstrip('/')}"
    try:
        host = "localhost" if scheme == "inproc" else get_address_host_port(address)[0]
    except (ValueError, TypeError, ImportError) as error:
        raise _unusable(settings, f"{error}. An address looks like tls://HOST:8786") from None
    if scheme in _ENCRYPTED:
        _check_credentials(settings, security)
    elif security.require_encryption:
        raise _unusable(settings, "TLS is asked for, so its address must start with tls://")
    elif not (settings.allow_plain_tcp or _is_loopback(host)):
        raise _unusable(
            settings,
            "without TLS, anyone who can reach it can run code on its workers and here. Use "
            "tls:// with --tls-ca, --tls-cert and --tls-key, or pass --allow-plain-tcp",
        )
    return address, security


def connect(settings: Settings, stack: ExitStack) -> Client:
    address, security = route(settings)
    try:
        with warnings.catch_warnings():  # a page of text; what matters is checked on each worker
            warnings.simplefilter("ignore", VersionMismatchWarning)
            client = Client(
                address,
                security=security,
                timeout=_CONNECT_S,
                set_as_default=False,
                direct_to_workers=False,
            )
    except (OSError, ValueError, TypeError, RuntimeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        if address.startswith(_ENCRYPTED):
            cause += ". Check that it runs with TLS, and that one authority signed both ends"
        elif isinstance(error, OSError):
            cause += ". If it runs with TLS, pass --tls-ca, --tls-cert and --tls-key"
        raise _unusable(settings, cause) from None
    stack.callback(_close, client)
    return client


def no_worker_s() -> float:
    """How long to wait while the cluster has no worker."""
    limit = dask.config.get("distributed.scheduler.no-workers-timeout", None)
    return parse_timedelta(limit or _NO_WORKER)


def _close(client: Client) -> None:
    with suppress(OSError):  # the scheduler may be gone
        client.close(_CLOSE_S)


def _is_loopback(host: str) -> bool:
    """Other names are not looked up: the answer could differ by the time that Dask asks."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _check_credentials(settings: Settings, security: Security) -> None:
    files = security.get_tls_config_for_role("client")
    if not (files["ca_file"] and files["cert"]):
        raise _unusable(
            settings, "TLS needs --tls-ca, --tls-cert and --tls-key, or Dask's own TLS settings"
        )
    for name in filter(None, (files["ca_file"], files["cert"], files["key"])):
        try:
            if "\n" not in name:  # Dask's settings may hold the text itself
                Path(name).open("rb").close()
        except OSError as error:
            raise _unusable(settings, f"cannot read {name}: {error.strerror}") from None
    try:
        security.get_connection_args("client")
    except ssl.SSLError as error:
        cause = (error.reason or "no key in PEM form").lower().replace("_", " ")
        raise _unusable(settings, f"check --tls-ca, --tls-cert and --tls-key ({cause})") from None


def _unusable(settings: Settings, cause: str) -> UsageError:
    return UsageError(f"cannot use the scheduler {settings.scheduler}: {cause}")
