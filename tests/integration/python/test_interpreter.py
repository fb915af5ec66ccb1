"""The GIL, signals, exit and fork."""

import signal

from support import Processes, eventually, output

from redlockpp import Client


def test_ctrl_c_ends_a_wait(client: Client, name: str, processes: Processes) -> None:
    with client.mutex(name):
        waiter = processes.python("""
            for _ in range(3):  # After short waits, the next begins in another way.
                with client.mutex(name + "2"):
                    pass
            try:
                with client.mutex(name):
                    print("entered")
            except KeyboardInterrupt:
                print("interrupted", flush=True)
                sys.stdin.read()
        """)
        eventually(lambda: client.inspect(name).waiters)
        waiter.send_signal(signal.SIGINT)
        assert waiter.stdout and waiter.stdout.readline() == "interrupted\n"
        eventually(lambda: not client.inspect(name).waiters)
    assert output(waiter) == ""


def test_renewal_needs_no_gil(processes: Processes) -> None:
    hog = processes.python("""
        import ctypes
        with client.mutex(name, lease=2) as lease:
            ctypes.PyDLL(None).sleep(3)  # PyDLL keeps the GIL.
            print(lease.held)
    """)
    assert output(hog) == "True\n"


def test_exit_is_clean_with_locks_held_and_awaited(processes: Processes) -> None:
    program = processes.python("""
        def churn(name):
            while True:
                with client.mutex(name):
                    client.inspect(name)

        held = client.mutex(name)
        held.__enter__().on_lost(print)
        for each in [name, name + "2", name + "2", name + "3"]:
            threading.Thread(target=churn, args=[each], daemon=True).start()
        while not client.inspect(name).waiters:
            pass

        class SlowToGo:  # Gives the threads time to want the GIL during the exit.
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        sys.slow = SlowToGo()
    """)
    assert output(program) == ""


def test_sys_exit_in_a_block_releases(
    client: Client, name: str, processes: Processes
) -> None:
    output(processes.python("with client.mutex(name): sys.exit()"))
    assert not client.inspect(name).holders


def test_forked_workers_use_a_client_that_was_not_used(processes: Processes) -> None:
    program = processes.python("""
        import multiprocessing

        async def token():
            async with client.mutex(name) as lease:
                return lease.token

        def work(_):
            return asyncio.run(token())

        with multiprocessing.get_context("fork").Pool(3) as pool:
            print(len({*pool.map(work, range(30)), work(0)}))
    """)
    assert output(program) == "31\n"


def test_a_fork_of_a_used_client_is_told_to_make_another(processes: Processes) -> None:
    program = processes.python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        async def enter(client):
            async with client.mutex(name + "2"):
                print("entered", flush=True)

        asyncio.run(enter(client))
        with client.mutex(name) as lease:
            if os.fork() == 0:
                try:
                    asyncio.run(enter(client))
                except redlockpp.Forked:
                    print("held:", lease.held)
                    asyncio.run(enter(redlockpp.Client(os.environ["REDLOCK_URL"])))
                sys.exit()
            print("status:", os.wait()[1])
    """)
    assert output(program) == "entered\nheld: False\nentered\nstatus: 0\n"
