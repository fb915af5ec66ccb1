"""Distributed locks on Redis, shared with C++ and C programs.

with redlockpp.Client(url).mutex("sku:42") as lease:
    write(lease.token)
"""

from . import _native
from ._client import Client
from ._election import Election, Term
from ._errors import (
    AuthError,
    Cancelled,
    Conflict,
    Error,
    Forked,
    InvalidArgument,
    LockBusy,
    LockLost,
    Misconfigured,
    ProtocolError,
    ServerError,
    TlsError,
    Unavailable,
)
from ._jobs import Job
from ._lease import Lease, LeaseView
from ._locks import Lock, RecursiveMutex, Semaphore, SharedMutex
from ._native import process_label
from ._types import (
    ClientOptions,
    Deadlock,
    DeadlockStep,
    Finding,
    HolderInfo,
    JobOutcome,
    LockInfo,
    LockKind,
    LockOptions,
    OnCrash,
    Severity,
    Wait,
    WaiterInfo,
)

__version__ = _native.version()
__all__ = [
    "AuthError",
    "Cancelled",
    "Client",
    "ClientOptions",
    "Conflict",
    "Deadlock",
    "DeadlockStep",
    "Election",
    "Error",
    "Finding",
    "Forked",
    "HolderInfo",
    "InvalidArgument",
    "Job",
    "JobOutcome",
    "Lease",
    "LeaseView",
    "Lock",
    "LockBusy",
    "LockInfo",
    "LockKind",
    "LockLost",
    "LockOptions",
    "Misconfigured",
    "OnCrash",
    "ProtocolError",
    "RecursiveMutex",
    "Semaphore",
    "ServerError",
    "Severity",
    "SharedMutex",
    "Term",
    "TlsError",
    "Unavailable",
    "Wait",
    "WaiterInfo",
    "process_label",
]
