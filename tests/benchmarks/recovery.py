"""The rows in which a server starts, restarts, or drops all its clients."""

import subprocess
import tempfile
import time

from lab import Lab, finish, free_port, redis_server, wait_until
from report import NONE_IN_ANY_ROUND, Figure, Figures, at_most


def restart(lab: Lab) -> Figures:
    """the first lock on a new server, and 100,000 leases through its restart"""
    count = 2000 if lab.quick else 100_000
    settings = {"leases": 1, "lease_ms": 60_000, "run_ms": 0}
    firsts = []
    for _ in lab.rounds(5):
        with redis_server() as server:
            start = time.perf_counter()
            with lab.ready(lab.workload("hold"), 1, ports=server.port, **settings):
                firsts.append(time.perf_counter() - start)
    yield Figure("A new server on loopback", "time to the first grant", firsts, "s", at_most(0.6))

    settings["leases"] = count
    with (
        redis_server() as before,
        lab.ready(lab.workload("hold"), 1, ports=before.port, **settings) as holder,
    ):
        before.process.kill()
        before.process.wait()
        with redis_server(port=before.port) as after:
            seconds = wait_until(lambda: after.admin.dbsize() >= count)
            [figures] = finish(holder)
    work = f"{count:,} held leases, an empty restart"
    yield Figure(work, "time until all are back", [seconds], "s", at_most(5))
    yield Figure(work, "lost", [figures["lost"]], "", NONE_IN_ANY_ROUND)


def herd(lab: Lab) -> Figures:
    """1,000 TLS clients with a lease of 10 s each, all dropped at once"""
    each, port = 5 if lab.quick else 100, free_port()
    with tempfile.NamedTemporaryFile() as pem:
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
        subprocess.run([*make, "-keyout", "-"], stdout=pem, stderr=subprocess.DEVNULL, check=True)
        tls = ["--tls-port", port, "--tls-auth-clients", "no"]
        tls += ["--tls-cert-file", pem.name, "--tls-key-file", pem.name]
        url = f"rediss://127.0.0.1:{port}?ssl_cert_reqs=none"
        with (
            redis_server(settings=tls) as server,
            lab.ready(lab.workload("herd"), 10, url=url, clients=each, lease_ms=10_000) as holders,
        ):
            dialled, cpu = server.admin.info()["total_connections_received"], server.cpu()
            server.admin.client_kill_filter(_type="normal", skipme=True)
            start = time.perf_counter()
            back = 0
            # A client that has lost its lease has no reason to come back.
            while back < 10 * each and time.perf_counter() < start + 12:
                time.sleep(0.25)
                back = sum(c["cmd"].startswith("eval") for c in server.admin.client_list())
                lab.say("   ", round(time.perf_counter() - start, 1), "s:", back, "are back")
            seconds = time.perf_counter() - start
            dialled = server.admin.info()["total_connections_received"] - dialled
            cpu = server.cpu() - cpu
            lost = sum(one["lost"] for one in finish(holders))
    work = f"{10 * each:,} TLS clients, dropped at once"
    yield Figure(work, "time until all are back", [seconds], "s")
    yield Figure(work, "connections for each", [dialled / (10 * each)])
    yield Figure(work, "server CPU", [cpu], "s")
    yield Figure(work, "lost", [lost], "", NONE_IN_ANY_ROUND)
