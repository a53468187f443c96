"""What `-o FILE` does, in every command that has it."""
import resource

import pytest

from harness import PAGE, assert_one_line, memfault, parse_json_lines
from harness.recording import Forgery

pytestmark = pytest.mark.host_only

OLD = "precious\n" * 10000
NO_PID = 4194304


@pytest.fixture
def folder(tmp_path):
    """It holds a recording, `app.mf`, and a file with contents, `out`."""
    forgery = Forgery(PAGE)
    forgery.fault(1000, 4)
    (tmp_path / "app.mf").write_bytes(bytes(forgery))
    (tmp_path / "damaged.mf").write_bytes(Forgery.file(b"not deflated"))
    (tmp_path / "out").write_text(OLD)
    return tmp_path


@pytest.mark.parametrize("command", [
    "report -o out app.mf -p 1",
    "report -o out app.mf --from 1h --format chrome",
    "report -o out app.mf --label none --format html",
    "report -o out damaged.mf",
    "heatmap -o out app.mf -p 1 --json",
    f"heatmap -o out -p {NO_PID}",
    "heatmap -o out -- ./absent",
    "trace -o out --json -- ./absent",
    f"trace -o out -p {NO_PID}",
    "maps -o out app.mf --label none",
    f"maps --save out --force -p {NO_PID}",
    "diff -o out app.mf damaged.mf",
    "record -o out --force -- ./absent",
    "export -o out -- ./absent",
])
def test_a_failure_leaves_the_file_as_it_was(folder, command):
    result = memfault(*command.split(), cwd=folder)
    assert result.returncode and "unknown option" not in result.stderr
    assert (folder / "out").read_text() == OLD


def test_so_does_an_output_that_does_not_fit(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    result = memfault("report", "-o", "out", "app.mf", cwd=folder, preexec_fn=limit)
    assert_one_line(result, 1, "too large")
    assert (folder / "out").read_text() == OLD


@pytest.mark.parametrize("command", ["report app.mf", "heatmap app.mf", "diff app.mf app.mf"])
def test_a_success_replaces_all_of_it(folder, command):
    assert memfault(*command.split(), "-o", "out", cwd=folder).returncode == 0
    assert (folder / "out").read_text() == memfault(*command.split(), cwd=folder).stdout


@pytest.mark.parametrize("command, name, flag", [
    ("report app.mf", "a.json", "--json"),
    ("report app.mf", "a.HTML", "--format=html"),
    ("report app.mf", "a.folded", "--format=folded"),
    ("report app.mf", "a.pb.gz", "--format=pprof"),
    ("report app.mf", "a.svg", "--format=text"),
    ("report app.mf --format chrome", "a.json", "--format=chrome"),
    ("heatmap app.mf", "a.json", "--json"),
    ("heatmap app.mf", "a.svg", "--format=svg"),
    ("maps app.mf", "a.jsonl", "--json"),
    ("diff app.mf app.mf", "a.json", "--json"),
])
def test_the_name_chooses_the_format_unless_a_flag_does(folder, command, name, flag):
    memfault(*command.split(), "-o", name, cwd=folder, check=True)
    memfault(*command.split(), "-o", "out", flag, cwd=folder, check=True)
    assert (folder / name).read_bytes() == (folder / "out").read_bytes()


def test_so_it_does_for_a_trace(folder):
    memfault("-o", folder / "a.jsonl", "--", "true", check=True)
    assert parse_json_lines((folder / "a.jsonl").read_text()).summary["processes"]
