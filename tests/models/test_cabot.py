import json
import math
import os
import shutil

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from playwright.sync_api import sync_playwright
from rich.console import Console
from scipy.spatial import Delaunay
from typer.testing import CliRunner

from isocortex.cli import app
from isocortex.errors import OptionError, TaskError
from isocortex.models.cabot import camera
from isocortex.models.cabot.agent import Agent
from isocortex.models.cabot.commands import FORMS, OBJECTS, checked, checked_areas, commands, vocabulary
from isocortex.models.cabot.examination import examine, examine_lesions
from isocortex.models.cabot.layout import Layout
from isocortex.models.cabot.live import LiveView
from isocortex.models.cabot.replay import write_replay
from isocortex.models.cabot.session import Session
from isocortex.models.cabot.world import STRIDE, World
from isocortex.reproduce.agent.cabot import NEEDING


def facing_shape(layout, rng, off=0.0):
    x, y, _ = layout.random_pose(rng)
    shape = layout.shapes[layout.room_at(x, y)]
    return shape, (x, y, math.atan2(shape.y - y, shape.x - x) + math.radians(off))


def test_the_world_passes_gymnasiums_checks():
    check_env(gymnasium.make("isocortex/CABot3-v0", camera=33).unwrapped)
    for mistake in (lambda: World(19), lambda: World().reset(options={"pose": (-1, 0, 0)})):
        with pytest.raises(OptionError):
            mistake()


def test_a_random_walk_never_crosses_a_wall_or_a_shape():
    world, rng, rooms = World(), np.random.default_rng(0), set()
    world.reset(seed=1)
    layout = world.layout
    for _ in range(2000):
        before = world.pose
        x, y, _ = (info := world.step([1, 0, *rng.integers(2, size=2)])[4])["pose"]
        assert info["room"] is not None or layout.corridor_at(x, y) is not None
        assert math.dist(before[:2], (x, y)) < 2 * STRIDE
        assert all(math.hypot(x - shape.x, y - shape.y) > shape.radius for shape in layout.shapes)
        rooms.add(info["room"])
    assert len(rooms) > 2


def test_the_camera_agrees_with_projecting_the_corners():
    rng, world = np.random.default_rng(0), World(50)
    for _ in range(10):
        shape, (x, y, heading) = facing_shape(layout := Layout.random(rng), rng, rng.uniform(-15, 15))
        picture, _ = world.reset(options={"layout": layout, "pose": (x, y, heading)})
        east, north, up = (shape.corners() - (x, y, camera.EYE_HEIGHT)).T
        depth, right = (
            east * np.cos(heading) + north * np.sin(heading),
            east * np.sin(heading) - north * np.cos(heading),
        )
        grid = np.stack(np.meshgrid(*[camera.tangents(50)] * 2), axis=-1)
        inside = Delaunay(np.column_stack([right / depth, -up / depth])).find_simplex(grid) >= 0
        assert inside.sum() > 50 and np.array_equal(picture.max(axis=2) > 200, inside)


@pytest.mark.parametrize("size", [20, 35, 50])
def test_vision_names_the_object_and_its_side(size):
    session, rng = Session(Agent(size)), np.random.default_rng(size)
    for off, side in [(0, []), (22, ["see shape right"]), (-22, ["see shape left"])] * 6:
        shape, pose = facing_shape(layout := Layout.random(rng), rng, off)
        session.reset(keep_brain=True, layout=layout, pose=pose)
        active = session.step().active
        assert [name for name in OBJECTS if f"see {name}" in active] == [shape.name]
        assert [name for name in active if name.startswith("see shape")] == side


def test_the_neural_parser_accepts_the_commands_and_nothing_else():
    session, rng = Session(), np.random.default_rng(0)
    sentences = [command.split() for command in commands()]
    sentences += [words[:-1] for words in sentences[-2:]] + [[*words, "left"] for words in sentences[:3]]
    for words in sentences[:13]:
        sentences.append([*words[: (k := rng.integers(len(words)))], rng.choice(vocabulary()), *words[k + 1 :]])
    for words in sentences:
        session.agent.say(words)
        active = [session.step().active for _ in range(len(words) + 1)]
        assert ("not understood" in active[-1]) == (" ".join(words) not in commands()), words


def test_every_command_works():
    assert examine(Session(), np.random.default_rng(5)) == dict.fromkeys(commands(), True)


def test_a_lesion_breaks_just_the_commands_that_need_the_area():
    for area, results in examine_lesions(Session(), np.random.default_rng(6)).items():
        assert {command for command, worked in results.items() if not worked} == set(NEEDING[area])


def test_the_map_is_in_the_synapses_and_follows_a_new_layout():
    session = Session(seed=1)
    go = "move to the room before the red pyramid"
    assert (outcome := session.command(go)).ending == "not on map" and not outcome.actions
    first = session.command("explore").learned
    session.reset(3, keep_brain=True)
    assert session.command("explore").learned == session.world.layout.before() != first
    session.reset(3)
    assert session.command(go).ending == "not on map"


def test_a_missing_form_ends_after_one_circle():
    session = Session(seed=3)
    start = session.world.pose
    (absent,) = set(FORMS) - {session.world.layout.shapes[session.world.layout.room_at(*start[:2])].form}
    outcome = session.command(f"turn toward the {absent}")
    assert outcome.actions == ["right"] * 24 and f"saw no {absent}" in outcome.message


def test_a_new_category_can_be_driven_from_the_features():
    def extend(agent):
        agent.circuit.excite(agent.vision.facts["blue"], agent.vision.facts["dax"])

    session, rng = Session(Agent(categories=["dax"], extend=extend)), np.random.default_rng(1)
    colours = set()
    for _ in range(4):
        shape, pose = facing_shape(session.world.layout, rng, -22)
        session.reset(keep_brain=True, layout=session.world.layout, pose=pose)
        assert session.command("turn toward the dax").done == (shape.colour == "blue")
        colours.add(shape.colour)
    assert len(colours) == 2


def test_unknown_commands_are_refused_with_the_vocabulary():
    assert checked("  Turn   LEFT. ") == "turn left"
    assert checked("“Turn towards the pyramid.”") == "turn toward the pyramid"
    assert checked("move backwards?") == "move backward" and checked_areas("Map") == {"map"}
    for text in ("", "fly", "left turn", "x" * 10**6):
        with pytest.raises(TaskError, match="move to the room before the blue stalactite") as refusal:
            checked(text)
        assert len(str(refusal.value)) < 600


def test_the_command_line(tmp_path):
    def cabot(*arguments, typed=None):
        return CliRunner().invoke(app, ["cabot", *arguments], input=typed)

    result = cabot(
        "--json", "--replay", str(tmp_path / "a.html"), typed="\ufeffMove left\r\n\nhelp\rturn right\nquit\nexplore\n"
    )
    assert [json.loads(line)["actions"] for line in result.stdout.splitlines()] == [["left", "forward"], ["right"]]
    assert result.exit_code == 0 and "explore" in result.stderr and (tmp_path / "a.html").exists()
    result = cabot("turn", "left", "--lesion", "planner")
    assert result.exit_code == 1 and result.stdout == "turn left: CABot stopped without reaching its goal.\n"
    assert isinstance(cabot("explore", "fly").exception, TaskError)
    assert "'turn lft'" in str(cabot("turn", "lft").exception)
    assert isinstance(cabot("explore", "--lesion", "nose").exception, OptionError)
    assert isinstance(cabot("explore", "--category", "towards").exception, OptionError)


def test_the_live_view_shows_the_assemblies():
    session, console = Session(), Console(record=True, width=160)
    view = LiveView(session, console.width)
    with console.capture() as capture:
        session.command("move forward", lambda frame: console.print(view.draw(frame)))
    assert all(
        text in capture.get()
        for text in ("word forward", "want stepped forward, step forward", "action: forward", "▀" * 20)
    )


def test_the_replay_plays_in_a_browser(tmp_path):
    browser_path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not browser_path:
        pytest.skip("needs Chromium on the PATH, or named by CHROMIUM")
    session = Session(seed=4)
    outcomes = [session.command("explore"), session.command("move left")]
    write_replay(tmp_path / "replay.html", session, outcomes)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        tab, faults = playwright.chromium.launch(executable_path=browser_path, args=flags).new_page(), []
        for event, is_fine in {
            "pageerror": lambda _: False,
            "console": lambda message: message.type != "error",
            "request": lambda request: request.url.startswith("file:"),
        }.items():
            tab.on(event, lambda item, is_fine=is_fine: is_fine(item) or faults.append(item))
        tab.goto((tmp_path / "replay.html").as_uri())
        start = tab.eval_on_selector("#path", "canvas => canvas.toDataURL()")
        frame = outcomes[0].frames[50]
        tab.fill("#frame", "50")
        shown = tab.eval_on_selector("#camera", "c => [...c.getContext('2d').getImageData(0, 0, 20, 20).data]")
        assert np.array_equal(np.reshape(shown, (20, 20, 4))[..., :3], frame.picture)
        assert sorted(tab.eval_on_selector_all("dd span", "all => all.map(one => one.title)")) == sorted(frame.active)
        assert tab.inner_text("#actions") == (", ".join(frame.actions) or "silent")
        assert tab.eval_on_selector("#path", "canvas => canvas.toDataURL()") != start
        tab.get_by_role("button", name="move left").click()
        tab.click("#play")
        tab.get_by_role("button", name="Play").wait_for()
        assert tab.locator("#commands span").all_inner_texts() == ["Done.", "Done."]
        links = {f"{before}, then {name}" for name, before in session.world.layout.before().items()}
        assert set(tab.locator("#map li").all_inner_texts()) == links and not faults
