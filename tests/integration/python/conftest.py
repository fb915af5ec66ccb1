"""The tests run under examples/with-servers, which starts three servers for them."""

import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import URL, Processes

import redlockpp


@pytest.fixture
def client() -> Iterator[redlockpp.Client]:
    made = redlockpp.Client(URL)
    made.ping()
    yield made
    made.close()


@pytest.fixture
def name() -> str:
    return uuid.uuid4().hex


@pytest.fixture
def processes(name: str, tmp_path: Path) -> Iterator[Processes]:
    with Processes(name, tmp_path / "ledger") as started:
        yield started
