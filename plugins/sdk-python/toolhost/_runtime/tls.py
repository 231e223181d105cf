"""A replacement for the `ssl` module, which the interpreter lacks.

It encrypts nothing: it marks a connection as `https`, and the host performs TLS. The host always
verifies the server against its own roots, so a context's settings have no effect.
"""

from enum import Enum, IntEnum
from typing import Any

from .sockets import TLS_HANDSHAKE, HttpSocket

# urllib3 checks these before it uses the module.
OPENSSL_VERSION = "OpenSSL 3 interface to the host's TLS"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_SNI = HAS_NEVER_CHECK_COMMON_NAME = True

PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLS_CLIENT = 16
OP_ALL = OP_NO_COMPRESSION = OP_NO_TICKET = 0
OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TLSv1 = OP_NO_TLSv1_1 = 0
VERIFY_X509_PARTIAL_CHAIN = VERIFY_X509_STRICT = 0


class VerifyMode(IntEnum):
    CERT_NONE = 0
    CERT_OPTIONAL = 1
    CERT_REQUIRED = 2


CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode


class TLSVersion(IntEnum):
    MINIMUM_SUPPORTED = -2
    MAXIMUM_SUPPORTED = -1
    TLSv1 = 0x301
    TLSv1_1 = 0x302
    TLSv1_2 = 0x303
    TLSv1_3 = 0x304


class Purpose(Enum):
    SERVER_AUTH = 1
    CLIENT_AUTH = 2


class SSLError(OSError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


class SSLSession: ...


class SSLSocket(HttpSocket): ...


CertificateError = SSLCertVerificationError


def _ignore_call(*_arguments: object, **_keywords: object) -> None:
    pass


class MemoryBIO:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._is_closed = False

    @property
    def pending(self) -> int:
        return len(self._buffer)

    @property
    def eof(self) -> bool:
        return self._is_closed and not self._buffer

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._buffer if size < 0 else self._buffer[:size])
        del self._buffer[: len(data)]
        return data

    def write(self, data: bytes) -> int:
        self._buffer += data
        return len(data)

    def write_eof(self) -> None:
        self._is_closed = True


class SSLObject:
    """What asynchronous clients use in place of a wrapped socket."""

    server_side = False
    cipher = compression = getpeercert = selected_alpn_protocol = unwrap = version = _ignore_call
    get_channel_binding = _ignore_call

    def __init__(self, incoming: MemoryBIO, outgoing: MemoryBIO) -> None:
        self._incoming = incoming
        self.write = outgoing.write

    def do_handshake(self) -> None:
        self.write(TLS_HANDSHAKE)

    def read(self, size: int = 1024, buffer: Any = None) -> bytes | int:
        if not self._incoming.pending and not self._incoming.eof:
            raise SSLWantReadError
        data = self._incoming.read(size)
        if buffer is None:
            return data
        buffer[: len(data)] = data
        return len(data)


class SSLContext:
    check_hostname = True
    verify_mode = CERT_REQUIRED
    minimum_version = TLSVersion.TLSv1_2
    maximum_version = TLSVersion.MAXIMUM_SUPPORTED
    options = verify_flags = 0
    keylog_filename = post_handshake_auth = None
    load_default_certs = load_verify_locations = set_default_verify_paths = _ignore_call
    set_alpn_protocols = set_ciphers = _ignore_call

    def __init__(self, protocol: int = PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol

    def load_cert_chain(self, *_arguments: object, **_keywords: object) -> None:
        raise SSLError("A plugin cannot use a client certificate, because the host performs TLS.")

    def wrap_socket(self, sock: HttpSocket, *_arguments: object, **_keywords: object) -> HttpSocket:
        sock.sendall(TLS_HANDSHAKE)
        return sock

    def wrap_bio(
        self, incoming: MemoryBIO, outgoing: MemoryBIO, *_arguments: object, **_keywords: object
    ) -> SSLObject:
        return SSLObject(incoming, outgoing)


def create_default_context(*_arguments: object, **_keywords: object) -> SSLContext:
    return SSLContext()


_create_default_https_context = _create_unverified_context = create_default_context
