"""The small Spaun, from the eye to the pen."""

import json
import os
import shutil
import subprocess
import sys

import nengo
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from isocortex.errors import FileError, OptionError, TaskError
from isocortex.files.cifar import load_cifar
from isocortex.files.datasets import load_sample_digits
from isocortex.models.spaun import Spaun, builds, sights
from isocortex.models.spaun.anatomy import AREAS
from isocortex.models.spaun.design import Design
from isocortex.models.spaun.handwriting import evenly_spaced
from isocortex.models.spaun.replay import write_replay
from isocortex.models.spaun.sizes import SIZES
from isocortex.models.spaun.world import World
from isocortex.reproduce.spaun import instances


@pytest.fixture(scope="module")
def spaun():
    with Spaun(threads=1) as subject:
        yield subject


def command(*arguments, **environment):
    line = [sys.executable, "-m", "isocortex", "spaun", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def own_digit(digit):
    return load_sample_digits(10)[0][digit]


@pytest.mark.parametrize(
    "make",
    [lambda rng: instances.recall(3, rng), lambda rng: instances.count(int(rng.integers(6)), rng), instances.question],
    ids=["recall", "counting", "questions"],
)
def test_random_instances_are_mostly_answered(spaun, make):
    rng = np.random.default_rng(0)
    assert sum(spaun.ask(task).answer == expected for task, expected, *_ in (make(rng) for _ in range(5))) >= 4


@pytest.mark.parametrize(
    ("task", "instructions", "answer"),
    [
        ("A3[4275]R?F?", "", "5724 4275"),
        ("A6[0014][14][0024][24][0094][94][0074]?", "", "74"),
        ("A7[1][11][111][2][22][222][3][33]?", "", "333"),
        ("A8?125", "", "3 4 -"),
        ("A9?47", "on 4 write 2; on 7 write 69", "2 69"),
        ("MP1[427]?V[2][3]?M5?", "step 1 is reverse recall; step 2 is counting; on 5 write 1", "724 5 1"),
        ("A4[8][4]?A5[12]K[3]?", "", "- -"),
    ],
)
def test_each_task(spaun, task, instructions, answer):
    assert spaun.ask(task, instructions).answer == answer


def test_handwriting_is_recognised(spaun):
    images = {str(digit): own_digit(digit) for digit in (0, 1, 3, 4, 6)}
    answers = spaun.ask("".join(f"A1[{{{name}}}]?" for name in images), images=images).answers
    assert sum(map(str.__eq__, answers, images)) >= 4


def test_a_copy_leans_as_the_original_does(spaun):
    slopes = []
    for lean in (-0.3, 0.5):
        rows, columns = np.indices((100, 100))
        stroke = (abs(columns - 50 - lean * (50 - rows)) < 4) & (abs(rows - 50) < 40)
        ((copy,),) = spaun.ask("A0[{one}]?", images={"one": stroke}).replies
        slopes.append(np.polyfit(copy.points[:, 1], copy.points[:, 0], 1)[0])
    assert slopes == pytest.approx([-0.3, 0.5], abs=0.2)


def test_photographs_are_matched_by_class(spaun, shared_data, monkeypatch, tmp_path):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    images, labels = load_cifar("train")
    for name, (label, index) in {"a": (8, 1), "b": (8, 2), "c": (6, 1)}.items():
        Image.fromarray(images[labels == label][index]).resize((300, 200)).save(tmp_path / f"{name}.jpg")
    monkeypatch.chdir(tmp_path)
    assert spaun.ask("AC[{a.jpg}][{b.jpg}]?AC[{a.jpg}][{c.jpg}]?").answer == "1 0"


def test_the_bandit_follows_the_arm_that_pays(spaun):
    pulls = spaun.play_bandit(np.repeat([[0, 0, 1], [1, 0, 0]], 7, axis=0)).answers
    assert pulls[4:7] + pulls[-2:] == list("22200")


def test_the_cerebellum_learns_a_force_field_and_a_lesion_stops_it(spaun):
    def last_path(subject, task, field):
        return evenly_spaced(subject.ask(task, force_field=field).replies[-1][0].points, 50)

    free, practised = last_path(spaun, "A3[5]?", 0), last_path(spaun, "A3[5]" + "?" * 6, 1)
    with Spaun(lesions={"Cerebellum": 1}, record={"cerebellum": 5000, "V1": 0}, threads=1) as patient:
        impaired, spikes = last_path(patient, "A3[5]" + "?" * 6, 1), patient.ask("A8?1").spikes
        assert spikes["cerebellum"].recorded == patient.neurons["cerebellum"]
    assert not len(spikes["cerebellum"].times) and len(spikes["M1"].times) and "V1" not in spikes
    assert np.abs(practised - free).mean() < np.abs(impaired - free).mean() / 2


def test_the_network_is_lif_neurons_in_named_areas_and_python_is_only_the_world():
    world = World(SIZES["small"].dimensions)
    network, facts = builds.make_network(Design.checked("small", 0, {}, {}), world)
    assert {type(ensemble.neuron_type) for ensemble in network.all_ensembles} == {nengo.LIF}
    assert {ensemble.label.partition(":")[0] for ensemble in network.all_ensembles} == AREAS.keys()
    assert sum(facts["neurons"].values()) == network.n_neurons
    assert {node.output for node in network.all_nodes if callable(node.output)} == {world.eye, world.told, world.body}

    # No population is padding: each one has a path to the arm.
    sources = {}
    for connection in network.all_connections:
        pre, post = (getattr(end, "connection", end) for end in (connection.pre_obj, connection.post_obj))
        pre, post = (getattr(end, "ensemble", getattr(end, "post_obj", end)) for end in (pre, post))
        sources.setdefault(post, set()).add(pre)
    reached, frontier = set(), {node for node in network.nodes if node.label == "body"}
    while frontier:
        reached |= frontier
        frontier = {pre for post in frontier for pre in sources.get(post, ())} - reached
    idle = [ensemble.n_neurons for ensemble in network.all_ensembles if ensemble not in reached]
    assert sum(idle) < 0.002 * network.n_neurons


def test_the_command_repeats_the_api_spike_for_spike(spaun, tmp_path):
    Image.fromarray(np.uint8(255 - 15 * own_digit(3))).resize((200, 260)).save(tmp_path / "my digit.png")
    task = f"a3 [4 {{{tmp_path / 'my digit.png'}}}] ?"
    result = spaun.ask(task)
    write_replay(tmp_path / "api.html", result)
    printed = json.loads(command(task, "--json", "--threads", 2, "--replay", tmp_path / "command.html").stdout)
    assert (printed["answer"], printed["neurons"], printed["simulated_s"]) == ("43", result.neurons, result.simulated_s)
    assert printed["build_s"] > 0 < printed["run_s"]
    assert (tmp_path / "api.html").read_bytes() == (tmp_path / "command.html").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["A3[42"], "At position 6 of the task: expected ]"),
        (["A1[{absent.png}]?"], "At position 4 of the task: Cannot read absent.png"),
        ([f"AC[3][{{{__file__}}}]?"], "At position 7 of the task: "),
        (["A3[4]?", "--size", "huge"], "size must be small or full"),
        (["A3[4]?", "--seed", "-1"], "seed must be"),
        (["A3[4]?", "--lesion", "DLFPC"], "Did you mean DLPFC?"),
        (["A3[4]?", "--lesion", "M1=30%"], "such as DLPFC=0.3"),
        (["A3[4]?", "--force-field", "nan"], "at most 1"),
        (["A3[4]?", "--replay", "absent/page.html"], "Cannot write"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_before_building(arguments, message, tmp_path):
    finished = command(*arguments, ISOCORTEX_CACHE=str(tmp_path))
    assert finished.returncode and not finished.stdout and not list(tmp_path.iterdir())
    assert message in finished.stderr and len(finished.stderr.splitlines()) == 1


def test_bad_arguments_of_the_api_are_refused(spaun):
    with pytest.raises(TaskError, match="does not show"):
        spaun.ask("A1[7]?", images={"seven": own_digit(7)})
    for image in (np.zeros((28, 28)), np.full((28, 28), np.nan), np.ones(784)):
        for task in ("A1[{x}]?", "AC[{x}][{x}]?"):
            with pytest.raises(FileError, match="position 4"):
                spaun.ask(task, images={"x": image})
    with pytest.raises(OptionError, match="payouts"):
        spaun.play_bandit([0.5, 0.5, 0.5])
    with pytest.raises(OptionError, match="share from 0 to 1"):
        Spaun(lesions={"M1": 30})


def test_the_replay_plays_in_a_browser(spaun, tmp_path):
    browser_path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not browser_path:
        pytest.skip("needs Chromium on the PATH, or named by CHROMIUM")
    name = "</script><img src=x onerror=alert(1)>@@data@@"
    result = spaun.ask(f"A3[4{{{name}}}]?", images={name: own_digit(3)})
    write_replay(tmp_path / "replay.html", result)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page, problems = playwright.chromium.launch(executable_path=browser_path, args=quiet).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type != "error" or problems.append(message))
        page.on("request", lambda request: request.url.endswith("/replay.html") or problems.append(request))
        page.goto((tmp_path / "replay.html").as_uri())

        def pixels(canvas):
            script = "c => Array.from(c.getContext('2d').getImageData(0, 0, c.width, c.height).data)"
            return np.reshape(page.eval_on_selector(canvas, script), (-1, 4))

        assert name in page.inner_text("h1") and not page.query_selector("img")
        assert not pixels("#page").any()
        page.fill("#time", f"{result.sights[3].start + 0.2:g}")
        assert np.allclose(pixels("#eye")[:, :3].ravel(), 255 * sights.typed("4").ravel(), atol=1)
        assert [page.inner_text(fact) for fact in ("#symbol", "#task", "#rule")] == ["4", "recall", "store item"]
        assert page.locator("#areas b").all_inner_texts() == list(AREAS)
        assert (pixels("#raster")[:, 3] == 255).sum() > 1000
        before = pixels("#arm")
        page.click("#play")
        page.get_by_role("button", name="Play").wait_for()
        assert page.inner_text("#answer") == result.answer == "43"
        assert page.inner_text("#memories tr:nth-child(2)").split() == ["last", "list", "4", "3"]
        assert pixels("#page").any() and (pixels("#arm") != before).any() and not problems
