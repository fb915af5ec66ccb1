"""Options and reports, as in the C++ API. Times that come back are in seconds."""

import inspect
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import TypeAlias, TypedDict

from ._errors import InvalidArgument

Time: TypeAlias = float | timedelta


def encoded(text: str) -> bytes:
    """Lone surrogates stand for the bytes of a name that is no UTF-8."""
    if not isinstance(text, str):
        raise TypeError(f"a name or a URL must be a str, not {type(text).__name__}")
    return text.encode(errors="surrogateescape")


def count(number: int, what: str) -> int:
    if not isinstance(number, int) or not 0 <= number < 2**31:
        raise InvalidArgument(f"{what} cannot be {number!r}")
    return number


def refuse_coroutine(result: object) -> None:
    """Work that was never awaited must not count as done."""
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError("the function is async; give it to async_run")


class Wait(Enum):
    queue = 0
    backoff = 1
    retry = 2


class OnCrash(Enum):
    skip = 0
    retry = 1


class JobOutcome(Enum):
    ran = 0
    done = 1
    running = 2


class LockKind(Enum):
    none = 0
    mutex = 1
    recursive_mutex = 2
    readers = 3
    semaphore = 4
    once_per_period = 5
    foreign = 6
    once_for = 7


class Severity(Enum):
    ok = 0
    warning = 1
    error = 2


class LockOptions(TypedDict, total=False):
    lease: Time
    auto_renew: bool
    max_renewals: int
    wait: Wait
    fair: bool
    retry_delay: Time
    max_retry_delay: Time
    group: str
    wait_for_release: bool
    resizable: bool
    note: str


class ClientOptions(TypedDict, total=False):
    key_prefix: str
    restart_guard: Time
    min_replicas: int
    connect_timeout: Time
    command_timeout: Time
    outage_timeout: Time
    user: str
    password: str
    sentinel_user: str
    sentinel_password: str
    tls_ca_file: str
    tls_cert_file: str
    tls_key_file: str
    tls_server_name: str
    tls_verify: bool
    scripts_only: bool
    grace: Time
    allow_eviction: bool
    label: str


@dataclass(frozen=True)
class HolderInfo:
    label: str
    age: float | None
    time_left: float | None
    depth: int
    pooled: bool
    servers: int
    note: str
    weight: int
    token: int
    service: str
    unconfirmed: bool


@dataclass(frozen=True)
class WaiterInfo:
    label: str
    service: str
    age: float


@dataclass(frozen=True)
class LockInfo:
    name: str
    kind: LockKind
    holders: list[HolderInfo]
    waiters: list[str]
    permits: int
    done_for: float | None
    queue: list[WaiterInfo]


@dataclass(frozen=True)
class DeadlockStep:
    holder: HolderInfo
    holds: str
    waits_for: str
    waited: float


@dataclass(frozen=True)
class Deadlock:
    steps: list[DeadlockStep]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    check: str
    server: str
    message: str
    mend: str
