"""`isocortex run` as a user meets it. It takes over its process, so each case starts a new one."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

COMMAND = [sys.executable, "-m", "isocortex", "run"]
MODEL = """
import nengo
with nengo.Network("small", seed=0) as model:
    a = nengo.Ensemble(20, 1, label="a")
    nengo.Connection(nengo.Node(0.5), a)
    value = nengo.Probe(a, synapse=0.01, sample_every=0.01, label="value")
    nengo.Probe(a.neurons)
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def script(tmp_path):
    def write(*parts, name="script.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
        return name

    return write


def run(*arguments, command=COMMAND):
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=120, check=False)


def summary(*arguments):
    result = run("--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "source",
    [
        "import sys, beside; print(__name__, __file__, __spec__, sys.argv, sys.path[0], beside.__file__)",
        "import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))))",
        "import atexit; atexit.register(lambda: print(kept)); kept = 1",
        "import threading; threading.Timer(0.05, print, ['late']).start()",
        "from concurrent.futures import ThreadPoolExecutor as P; pool = P(); print(pool.submit(int).result())",
        "raise SystemExit(7)",
        "raise SystemExit('no good')",
        "def f():\n    raise KeyError(1) from OSError(2)\nf()",
        "import sys; sys.excepthook = lambda *error: print('hooked'); 1 / 0",
        "def broken(:",
    ],
)
def test_a_script_behaves_as_under_python(script, source):
    script("", name="folder/beside.py")
    arguments = script(source, name="folder/script.py"), "-xv", "two words", "--own=1"
    ours, python = run(*arguments), run(*arguments, command=[sys.executable])
    assert (ours.returncode, ours.stdout, ours.stderr) == (python.returncode, python.stdout, python.stderr)


def test_our_options_go_anywhere_before_two_dashes(script):
    result = run(script("import sys; print(sys.argv[1:])"), "a", "--json", "--", "--time", "3", "--help")
    assert json.loads(result.stdout)["arguments"] == ["a", "--time", "3", "--help"]
    assert "['a', '--time', '3', '--help']" in result.stderr


@pytest.mark.parametrize("first_import", ["nengo.simulator", "isocortex.nengo"])
def test_every_name_for_the_simulator_is_ours_and_options_are_its_defaults(script, first_import):
    body = """
        from nengo import Simulator
        import isocortex.nengo
        assert Simulator is nengo.simulator.Simulator is isocortex.nengo.Simulator
        class Mine(Simulator):
            pass
        with Mine(model) as sim:
            sim.run(0.1)
            sim.reset()
            sim.run(0.05)
        left_open = nengo.Simulator(model, threads=1, dtype="float32")
        left_open.run(0.02)
        assert "matplotlib" not in sys.modules
    """
    name = script(f"import sys; assert 'numpy' not in sys.modules; import {first_import}", MODEL, body)
    first, second = summary(name, "--threads", "3", "--dtype", "float64")["simulators"]
    assert (first["threads"], first["dtype"], second["threads"], second["dtype"]) == (3, "float64", 1, "float32")
    assert [first["simulated_seconds"], second["simulated_seconds"]] == pytest.approx([0.15, 0.02])
    assert first["size"] == {"neurons": 20, "ensembles": 1, "nodes": 1, "connections": 1}
    assert [(probe["kind"], probe["shape"]) for probe in first["probes"]] == [("values", [5, 1]), ("spikes", [50, 20])]
    assert sum(first["time_shares"].values()) == pytest.approx(1)


def test_a_spawned_child_runs_on_this_engine(script):
    body = """
        import multiprocessing
        def trial():
            with nengo.Simulator(model, progress_bar=False) as sim:
                return sim.dtype.name, sim.threads
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(trial))
    """
    result = run(script(MODEL, body), "--dtype", "float64", "--threads", "3")
    assert result.stdout == "('float64', 3)\n"
    assert "runs for" not in result.stderr


@pytest.mark.parametrize(("options", "seconds"), [((), 1), (("--time", "0.25"), 0.25)])
def test_a_model_without_a_simulator_is_run(script, options, seconds):
    result = run(script(MODEL), "--json", *options)
    assert json.loads(result.stdout)["simulated_seconds"] == pytest.approx(seconds)
    assert f"`model` runs for {seconds} s" in result.stderr


def test_simulators_are_not_kept_alive(script):
    body = """
        import gc, weakref
        sim = nengo.Simulator(model)
        sim.run(0.03)
        watched = weakref.ref(sim)
        del sim
        gc.collect()
        assert watched() is None
    """
    assert summary(script(MODEL, body))["simulated_seconds"] == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("", "missing.py", "Cannot read missing.py"),
        ("", ".", "Cannot read ."),
        ("", "--reprot out.html script.py", "no option --reprot"),
        ("", "script.py --threads 0", "threads must be"),
        ("", "script.py --dtype int8", "--dtype must be"),
        ("", "script.py --time nan", "--time must be"),
        ("", "script.py --time -1", "--time must be"),
        ("", "script.py --report script.py", "overwrite the input"),
        ("", "script.py --report other.py", "must end in .html"),
        ("", "script.py --report missing/out.html", "Cannot write"),
        ("model = 1", "script.py --time 2", "nothing to run"),
        (MODEL, "script.py --time 1e-5", "at least one step"),
        (
            MODEL + "try: nengo.Simulator(model, progress_bar=False)\nexcept Exception: print(1)",
            "script.py --time 2",
            "its own",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_ends_in_one_plain_message(script, source, arguments, message):
    script(source or "print('ran')")
    result = run(*arguments.split())
    lines = [line for line in result.stderr.splitlines() if "compiling" not in line]
    assert (result.returncode, result.stdout, len(lines)) == (1, "", 1)
    assert lines[0].startswith("isocortex: ") and message in lines[0]


def test_the_report_survives_an_error_and_leaves_pyplot_alone(script, tmp_path):
    body = """
        import atexit, os, warnings
        import matplotlib.pyplot as plt, numpy as np
        plt.switch_backend("svg")
        plt.rcParams["text.usetex"] = True
        plt.figure(7)
        atexit.register(lambda: print(plt.get_fignums(), plt.get_backend(), plt.rcParams["text.usetex"]))
        os.chdir(os.pardir)
        with nengo.Simulator(model, progress_bar=False) as sim:
            sim.run(0.1)
            warnings.simplefilter("error")
            np.seterr(all="raise")
            raise ValueError("<late>")
    """
    result = run(script(MODEL, body), "--report", "out.html")
    assert (result.returncode, result.stdout) == (1, "[7] svg True\n")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2 and "ValueError: &lt;late&gt;" in page


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_the_report_survives_ctrl_c(script, tmp_path):
    body = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with model:
            nengo.Node(lambda t: print("under way", flush=True) if round(t, 6) == 0.1 else None, size_out=0)
        nengo.Simulator(model, progress_bar=False).run(1000)
    """
    command = [*COMMAND, script(MODEL, body), "--report", "out.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "under way\n"
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert process.returncode == 130 and page.count("<img") == 2 and "KeyboardInterrupt" in page
