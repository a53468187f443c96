"""What a launched command gets from memfault, and whose it is under sudo."""
import os
import signal
from pathlib import Path

import pytest

from harness import (MEMFAULT, MIB, PAGE, Workload, assert_one_line, memfault, parse_json_lines,
                     program, run, wait_until)
from harness.account import assert_agrees, kill_with_smaps

pytestmark = pytest.mark.host_only


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def test_a_command_is_traced_from_its_first_instruction(launch):
    tracer, workload = launch()
    areas = kill_with_smaps(workload.pid)
    records = tracer.result()
    assert_agrees(records, workload.pid, areas)
    assert not records.resident(cause="baseline")
    assert any("/ld-" in record["name"] for record in records.resident(cause="fault"))
    assert 0 < records.process(workload.pid)["faults"] == records.resident().total("faults")


def test_a_command_keeps_its_streams(tmp_path):
    result = memfault("-o", tmp_path / "out", "--", "sh", "-c", "cat; echo err >&2", input="in\n")
    assert (result.stdout, result.stderr) == ("in\n", "err\n")


def test_json_on_stdout_moves_the_commands_stdout_to_stderr():
    result = memfault("--json", "--", "echo", "not json")
    assert result.stderr == "not json\n"
    assert parse_json_lines(result.stdout)[0]["type"] == "start"


def test_a_command_inherits_nothing_of_ours(tmp_path):
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; env"
    command = ["sh", "-c", script]
    limited = ["sh", "-c", 'ulimit -S -n 512; exec "$@"', "sh"]
    traced = run(*limited, MEMFAULT, "-o", tmp_path / "out", "--", *command)
    assert traced.stdout == run(*limited, *command).stdout


def test_ctrl_c_at_a_terminal_ends_the_command_and_prints_the_summary(launch):
    tracer, workload = launch()
    os.killpg(tracer.pid, signal.SIGINT)
    assert tracer.result().process(workload.pid)["resident_pages"] > 0


def test_under_sudo_the_command_and_the_output_are_the_callers(spawn, nobody):
    output = nobody.home / "trace.jsonl"
    tracer = spawn(MEMFAULT, "--json", "-o", output, "--", nobody.copy(program("workload")),
                   env=nobody.sudo_environment)
    workload = Workload(tracer)
    status = status_of(workload.pid)
    assert set(status["Uid"]) == {str(nobody.uid)} and set(status["Gid"]) == {str(nobody.gid)}
    assert "0" not in status["Groups"] and int(status["CapPrm"][0], 16) == 0
    assert (output.stat().st_uid, output.stat().st_gid) == (nobody.uid, nobody.gid)

    workload.store(workload.map_small(MIB), MIB)
    areas = kill_with_smaps(workload.pid)
    tracer.finish()
    assert_agrees(parse_json_lines(output.read_text()), workload.pid, areas)


def test_under_sudo_memfault_gives_up_root_once_attached(spawn, nobody, workload):
    tracer = spawn(MEMFAULT, "--json", "-p", workload.pid, env=nobody.sudo_environment)
    tracer.read_until('"baseline"')
    start = workload.map_small(MIB)
    workload.store(start)
    tracer.read_until(f'"end":"{start + PAGE:#x}"')
    status = status_of(tracer.pid)
    assert set(status["Uid"]) == {str(nobody.uid)}
    dac_override, setuid, sys_module = 1, 7, 16
    assert not int(status["CapPrm"][0], 16) & (1 << dac_override | 1 << setuid | 1 << sys_module)


def test_under_sudo_a_file_of_roots_is_not_overwritten(nobody, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("kept")
    (nobody.home / "link").symlink_to(precious)
    for path in (precious, nobody.home / "link"):
        result = memfault("-o", path, "--", "true", env=nobody.sudo_environment)
        assert_one_line(result, 1, "permission denied")
    assert precious.read_text() == "kept"


def test_a_second_request_ends_a_trace_that_is_stuck_on_its_reader(spawn, workload):
    tracer = spawn(MEMFAULT, "--json", "-p", workload.pid)
    tracer.read_until('"baseline"')
    workload.store(workload.map_small(64 * MIB), 64 * MIB, 2 * PAGE)
    wait_until(lambda: "pipe_write" in Path(f"/proc/{tracer.pid}/wchan").read_text(), "a full pipe")
    wait_until(lambda: tracer.terminate() or tracer.poll(), "memfault to end")
    assert tracer.returncode == -signal.SIGTERM
    assert workload.map_small(MIB)
