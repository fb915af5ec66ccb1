"""The exceptions. All but `LockBusy` stand for a `redlock::Errc`."""


class Error(Exception):
    """The base of all the others."""


class LockBusy(Error, TimeoutError):
    """The lock stayed taken for the whole `timeout`."""


class LockLost(Error):
    """The lock is not held, so the work may have overlapped another holder's."""


class InvalidArgument(Error, ValueError):
    """A name, option or URL cannot be used."""


class Unavailable(Error, ConnectionError):
    """Too few servers answered in time. Trying again may work."""


class AuthError(Error):
    """The login was refused, or the user lacks a right."""


class TlsError(Error):
    """A certificate was refused, or could not be loaded."""


class ProtocolError(Error):
    """The peer does not speak as Redis does."""


class Misconfigured(Error):
    """The server is not what the URL says."""


class ServerError(Error):
    """Redis refused the command: it is out of memory, say."""


class Conflict(Error):
    """Another client uses this name with another count or period."""


class Cancelled(Error):
    """The client was closed."""


class Forked(Error):
    """The client was used before `fork()`; make a new one."""


_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgument,
    2: Unavailable,
    3: AuthError,
    4: TlsError,
    5: ProtocolError,
    6: Misconfigured,
    7: ServerError,
    8: Conflict,
    10: LockLost,
    11: Cancelled,
    12: Forked,
}


def with_code(code: int) -> type[Error]:
    return _BY_CODE.get(code, Error)
