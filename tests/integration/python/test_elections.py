"""Elections, on threads, in tasks and between processes."""

import asyncio
import math
import signal

import pytest
from support import PATIENCE, URL, Processes, eventually, output

import redlockpp
from redlockpp import Client, Term


def test_a_loss_ends_the_term_and_it_stands_again(client: Client, name: str) -> None:
    election = client.election(name, note="here")
    tokens, ends = [], []

    def lead(term: Term) -> None:
        tokens.append(term.token)
        leader = election.leader()
        assert term.wait_for(0.06) and leader and leader.note == "here"
        if len(tokens) == 1:
            client.force_release(name)
        else:
            election.resign()
        ends.append((term.wait_for(PATIENCE), term.lease.held))

    election.run(lead)
    assert ends == [(False, False), (False, True)] and tokens[0] < tokens[1]
    assert election.leader() is None


def test_exceptions_pass_on(client: Client, name: str) -> None:
    election = client.election(name)
    for _ in range(2):
        pytest.raises(ZeroDivisionError, election.run, lambda _: 1 / 0)
        assert not client.inspect(name).holders
    election.resign()
    election.run(lambda _: 1 / 0)
    stranger = Client(URL, user="nobody", password="x")
    pytest.raises(redlockpp.AuthError, stranger.election(name).run, print)


def test_signals_end_a_campaign_and_a_term(
    client: Client, name: str, processes: Processes
) -> None:
    code = """
        election = client.election(name)
        signal.signal(signal.SIGTERM, lambda *_: election.resign())
        try:
            election.run(lambda term: print("led", term.wait_for(float("inf"))))
        except KeyboardInterrupt:
            print("interrupted")
    """
    leader = processes.python(code)
    eventually(client.election(name).leader)
    follower = processes.python(code)
    eventually(lambda: client.inspect(name).waiters)
    follower.send_signal(signal.SIGINT)
    assert output(follower) == "interrupted\n"
    leader.send_signal(signal.SIGTERM)
    assert output(leader) == "led False\n"


def test_a_cancelled_candidate_makes_way(client: Client, name: str) -> None:
    async def main() -> None:
        terms: asyncio.Queue[Term] = asyncio.Queue()

        async def lead(term: Term) -> None:
            terms.put_nowait(term)
            await term.async_wait_for(math.inf)

        def stand() -> asyncio.Task[None]:
            return asyncio.create_task(client.election(name).async_run(lead))

        leader = stand()
        first = await terms.get()
        quitter, heir = stand(), stand()
        await asyncio.sleep(0)
        quitter.cancel()
        leader.cancel()
        second = await asyncio.wait_for(terms.get(), PATIENCE)
        assert second.token > first.token and not first.lease.held
        heir.cancel()

    asyncio.run(main())
    eventually(lambda: not client.inspect(name).holders)
