import signal
import socket

from tests.support.airflow import eventually, scorewatch_up


def test_ctrl_c_while_it_starts_leaves_no_process_behind(home):
    with scorewatch_up(home) as up:
        eventually(up.family, "a first process")
        with scorewatch_up(home) as second:
            assert second.process.wait() == 2
            assert "Stop it first" in second.output
        assert up.stop(signal.SIGINT) == []
        assert up.process.returncode == 0


def test_a_port_that_is_taken_is_named(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with scorewatch_up(home, "--port", str(port)) as up:
            assert up.process.wait() == 1
            assert f"Cannot listen on port {port}: Address already in use" in up.output


def test_asking_for_a_demo_that_was_never_made_says_how_to_make_it(home):
    with scorewatch_up(home, "--demo") as up:
        assert up.process.wait() == 2
        assert "Run: scorewatch demo" in up.output
