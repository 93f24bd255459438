import csv
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import psutil
import pytest
import soundfile
from joblib import cpu_count

from rtlms.batch import pools
from rtlms.batch.pairs import find_pairs, split_processed
from rtlms.errors import RtlmsError
from tests.reports.pages import Page
from tests.scripted import RATE, RTLMS, echo_pair, rtlms, wait_for

OPTIONS = ["corpus", "-o", "out", "--tail-ms", "32"]
#: A filter that notes how many threads its process gives the default filter, and BLAS.
THREAD_COUNTER = """
import os
from pathlib import Path

from rtlms.filters import AdaptiveFilter
from rtlms.filters.room import filter

class Counter(AdaptiveFilter):
    def adapt(self, reference, mic):
        if self.mics > 1:
            threads = f"{filter.THREADS} {os.environ['OPENBLAS_NUM_THREADS']}"
            Path(__file__).with_name(f"{os.getpid()}.threads").write_text(threads)
        return mic
"""


def add_pair(stem, noise=0.0, gain=1.0, seconds=3, mics=1):
    reference, echo = echo_pair(seconds, mics)
    mic = gain * echo + np.random.default_rng(7).normal(0, noise, echo.shape)
    Path("corpus", stem).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(f"corpus/{stem}_far.wav", reference, RATE)
    soundfile.write(f"corpus/{stem}_mic.wav", mic, RATE)


def rows(folder="out"):
    with Path(folder, "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def receipts():
    return {file: file.stat().st_mtime_ns for file in Path("out").rglob("batch.json")}


def threads_of_each_process(pairs, *options):
    for stem in range(pairs):
        add_pair(str(stem), mics=2)
    Path("counter.py").write_text(THREAD_COUNTER)
    counter = f"{Path('counter.py').resolve()}:Counter"
    result = rtlms("batch", *OPTIONS, "--algorithm", counter, *options)
    assert result.returncode == 0, result.stderr
    return [tuple(map(int, file.read_text().split())) for file in Path().glob("*.threads")]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_files_are_paired_by_their_names():
    names = [
        *("a_lpb.wav", "a_mic.wav", "b_far.flac", "b_mic.wav", "deep/er/c-REF.WAV"),
        *("deep/er/c-Mic.wav", "deep/ref.wav", "deep/mic.wav", "caf\u00e9_ref.wav"),
        *("cafe\u0301_mic.wav", "._a_mic.wav", "a_mic.txt", "dynamic.wav", "alone_mic.wav"),
        *("lone_ref.wav", "two_ref.wav", "two_far.wav", "two_mic.wav"),
    ]
    for file in (Path("corpus", name) for name in names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    pairs = find_pairs(Path("corpus"))
    assert {(str(pair.reference), str(pair.mic)) for pair in pairs if not pair.problem} == set(
        zip(names[:10:2], names[1:10:2], strict=True)
    )
    unpaired = {str(pair.mic or pair.reference) for pair in pairs if pair.problem}
    assert unpaired == {"alone_mic.wav", "lone_ref.wav", "two_mic.wav"}


def test_a_linked_folder_is_searched_once():
    add_pair("../elsewhere/a", seconds=0.1)
    Path("corpus/set").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../corpus")
    assert [pair.mic for pair in find_pairs(Path("corpus"))] == [Path("set/a_mic.wav")]


@pytest.mark.parametrize(("folder", "cause"), [(".", "no pair"), ("gone", "cannot be searched")])
def test_a_folder_without_pairs_names_its_cause(folder, cause):
    with pytest.raises(RtlmsError, match=cause):
        find_pairs(Path(folder))


@pytest.mark.parametrize(
    "names", [["z_far.wav", "a_mic.wav"], ["song.mp3", "mic.wav"], ["ref.wav", "a.wav"]]
)
def test_the_reference_comes_first(names):
    files = [Path(name) for name in names]
    assert split_processed(files[::-1]) == split_processed(files) == (files, None)


@pytest.mark.slow
def test_the_table_ranks_every_case_and_a_second_call_does_only_what_changed():
    add_pair("clean", mics=2)
    add_pair("sub folder/noisy é", noise=0.01)
    add_pair("headset", noise=0.01, gain=0)
    add_pair("broken")
    Path("corpus/broken_mic.wav").write_text("not a sound")
    Path("corpus/alone_mic.wav").touch()
    assert rtlms("batch", *OPTIONS).returncode == 1
    assert [(row["status"], row["mic_file"]) for row in rows()] == [
        ("failed", "broken_mic.wav"),
        ("unpaired", "alone_mic.wav"),
        ("no_echo", "headset_mic.wav"),
        ("ok", "sub folder/noisy é_mic.wav"),
        ("ok", "clean_mic.wav"),
        ("ok", "clean_mic.wav"),
    ]
    assert "not audio" in rows()[0]["message"]
    assert [float(row["delay_ms"]) for row in rows()[3:]] == [50, 50, 50]
    assert float(rows()[3]["erle_db"]) == pytest.approx(14.5, abs=2)
    assert Path("out", rows()[3]["run"], "ir.wav").exists()
    assert not list(Path("out").rglob("residual.wav"))

    before = receipts()
    refused = rtlms("batch", *OPTIONS, "--tail-ms", 64)
    assert (refused.returncode, "tail_ms" in refused.stderr, receipts()) == (2, True, before)
    add_pair("broken")
    add_pair("headset")
    again = rtlms("batch", *OPTIONS)
    assert (again.returncode, "2 pairs already done, 2 to go" in again.stderr) == (0, True)
    assert len(before.items() & receipts().items()) == 2
    assert [row["status"] for row in rows()] == ["unpaired"] + ["ok"] * 5


@pytest.mark.slow
def test_the_gate_says_which_pairs_miss_and_can_change_without_a_replay():
    add_pair("clean")
    add_pair("noisy", noise=0.01)
    add_pair("headset", noise=0.01, gain=0, seconds=4)
    result = rtlms("batch", *OPTIONS, "-j", 1, "--min-erle", 20)
    assert (result.returncode, "noisy_mic.wav: Missed --min-erle 20" in result.stderr) == (3, True)
    assert [(row["mic_file"][0], bool(row["missed"])) for row in rows()] == [
        ("h", True),
        ("n", True),
        ("c", False),
    ]
    assert "1 ok, 2 missed" in Page(Path("out/results.html").read_bytes()).text
    before = receipts()
    assert rtlms("batch", *OPTIONS, "--fail-on", "no_echo").returncode == 3
    assert ["no_echo" in row["missed"] for row in rows()] == [True, False, False]
    assert (rtlms("batch", *OPTIONS, "--fail-on", "swapped").returncode, receipts()) == (0, before)


@pytest.mark.slow
def test_a_run_of_version_1_is_replayed_so_that_all_are_ranked_alike():
    add_pair("a", seconds=1)
    assert rtlms("batch", *OPTIONS).returncode == 0
    info = Path("out", rows()[0]["run"], "run.json")
    info.write_text(info.read_text().replace('"format_version": 2', '"format_version": 1'))
    assert rtlms("batch", *OPTIONS).returncode == 0
    assert '"format_version": 2' in info.read_text()


def test_names_stay_text_in_both_tables():
    stems = ["=1+1", "-2", "@x", '<b>a,"b";c']
    for stem in stems:
        add_pair(stem, seconds=0.2)
    assert rtlms("batch", *OPTIONS, "-j", 1).returncode == 0
    expected = {"'=1+1_mic.wav", "'-2_mic.wav", "'@x_mic.wav", '<b>a,"b";c_mic.wav'}
    assert {row["mic_file"] for row in rows()} == expected
    page = Page(Path("out/results.html").read_bytes())
    assert all(f"{stem}_mic.wav" in page.text for stem in stems)
    assert "b" not in page.tags


def test_a_users_own_table_is_not_overwritten():
    add_pair("a", seconds=0.1)
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    assert rtlms("batch", *OPTIONS).returncode == 2
    assert Path("out/results.csv").read_text() == "mine"


@pytest.fixture
def stuck():
    """A batch that has done the pair `a`, and waits for a reference that nobody writes."""
    add_pair("a", seconds=4)
    add_pair("b")
    Path("corpus/b_far.wav").unlink()
    os.mkfifo("corpus/b_far.wav")
    add_pair("c", seconds=1)
    command = [*RTLMS, "batch", *OPTIONS, "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as batch:
        next(line for line in batch.stderr if "1 of 3" in line)
        children = psutil.Process(batch.pid).children()
        yield batch, next(each for each in children if "LokyProcess" in " ".join(each.cmdline()))
        batch.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_batch_leaves_no_process_and_goes_on_from_there(stuck, number):
    batch, worker = stuck
    batch.send_signal(number)
    assert batch.wait(60) != 0
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    Path("corpus/b_far.wav").unlink()
    add_pair("b")
    assert "1 pair already done, 2 to go" in rtlms("batch", *OPTIONS).stderr
    assert len(rows()) == len(receipts()) == 3


def test_ctrl_c_as_the_processes_start_gets_one_message():
    add_pair("a")
    command = [*RTLMS, "batch", *OPTIONS]
    # A shell's background job ignores Ctrl-C, and would hand that on.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    batch = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
    signal.signal(signal.SIGINT, inherited)
    with batch:
        children = psutil.Process(batch.pid).children
        wait_for(lambda: any("LokyProcess" in " ".join(each.cmdline()) for each in children()))
        time.sleep(0.1)
        os.killpg(batch.pid, signal.SIGINT)
        assert batch.stderr.read() == "Stopped with 1 pair to go.\nRun it again to go on.\n"


@pytest.mark.slow
def test_a_process_that_dies_takes_only_its_own_pair(stuck):
    batch, worker = stuck
    worker.kill()
    assert batch.wait(60) == 1
    assert (rows()[0]["mic_file"], "died" in rows()[0]["message"]) == ("b_mic.wav", True)
    assert len(receipts()) == 2


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table():
    distributed = pytest.importorskip("distributed")
    add_pair("a")
    add_pair("b", noise=0.01)
    add_pair("c")
    Path("corpus/c_far.wav").write_bytes(b"")
    assert rtlms("batch", *OPTIONS, "-o", "local").returncode == 1
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        result = rtlms("batch", *OPTIONS, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.task_prefixes["run"].state_counts["memory"] >= 3, result.stderr
    assert (result.returncode, rows()) == (1, rows("local"))


@pytest.mark.parametrize(("pairs", "jobs"), [(1, 1), (1, 10**30), (3, 2), (3, 10**30)])
@pytest.mark.slow
def test_the_processes_share_the_cores_and_take_no_more(pairs, jobs):
    cores = min(jobs, cpu_count())
    processes = min(pairs, cores)
    assert threads_of_each_process(pairs, "-j", jobs) == [(cores // processes, 1)] * processes


@pytest.mark.slow
def test_a_dask_worker_gives_each_pair_one_thread():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        assert threads_of_each_process(1, "--scheduler", cluster.scheduler_address) == [(1, 1)]


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer_is_named():
    pytest.importorskip("distributed")
    add_pair("a", seconds=0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = rtlms("batch", *OPTIONS, "--scheduler", address)
    assert (result.returncode, f"answers at {address}" in result.stderr) == (1, True)


@pytest.mark.slow
def test_the_page_links_reports_counts_findings_and_calls_no_poor_call_ok():
    add_pair("a #1 é", seconds=4)
    add_pair("buried", noise=0.05, seconds=4)
    add_pair("leaky", seconds=4)
    reference, echo = echo_pair(4)
    soundfile.write("corpus/stereo.flac", np.hstack([reference, echo]), RATE)
    soundfile.write("corpus/stereo_processed.wav", 0.01 * echo, RATE, "FLOAT")
    soundfile.write("corpus/leaky_processed.wav", echo, RATE)
    assert rtlms("batch", *OPTIONS, "-j", 1, "--min-erle", -5).returncode == 0
    table = {row["mic_file"][0]: row for row in rows()}
    statuses = {"l": "canceller_fault", "b": "unexplained", "a": "ok", "s": "ok"}
    assert {name: row["status"] for name, row in table.items()} == statuses
    erles = [float(table[name]["processed_erle_db"]) for name in "ls"]
    assert erles == pytest.approx([0, 40], abs=0.5)
    page = Page(Path("out/results.html").read_bytes())
    assert "1 of 4\necho_leak" in page.text
    reports = [Page(Path("out", unquote(urlsplit(link).path)).read_bytes()) for link in page.links]
    for row, report in zip(rows(), reports, strict=True):
        assert row["mic_file"] in report.text
        assert len(report.files("image/jpeg")) == 2 + bool(row["processed_file"])
    missed = rtlms("batch", *OPTIONS, "--max-echo-db", -50, "--fail-on", "echo_leak")
    assert (missed.returncode, "leaky_mic.wav: Missed --max-echo-db" in missed.stderr) == (3, True)


def test_a_ctrl_c_that_comes_while_a_job_is_submitted_is_kept():
    class Interrupted:
        def submit(self):
            signal.raise_signal(signal.SIGINT)
            finished.append(True)

    finished, inherited = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            pools._submit(Interrupted())
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert finished
