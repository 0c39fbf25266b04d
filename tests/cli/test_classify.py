"""`isocortex classify` on tables as people have them."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from isocortex.cli import app
from isocortex.errors import IsocortexError
from isocortex.files.frames import Frame
from isocortex.models.olfaction import OlfactoryClassifier
from isocortex.models.olfaction.schema import Schema

CLASSES = "None", "007", "Très bien"


def table(count, seed):
    """Sorted by class, so that the serial number would give it away."""
    rng, kinds = np.random.default_rng(seed), np.arange(count) * 3 // count
    return {
        "record": list(map(str, range(count))),
        "name": [f"n{seed}-{number}" for number in range(count)],
        "mass": [f"{1e5 * (kind == 1) + rng.normal(5e5, 5e3):.1f}" for kind in kinds],
        "colour": ["#f00" if kind == 2 else "#00f" for kind in kinds],
        "noise": ["NA" if rng.random() < 0.2 else f"{rng.random():.4f}" for _ in kinds],
        "site": ["A"] * count,
        "grade": [CLASSES[kind] for kind in kinds],
    }


TRAIN, TEST = table(60, 0), table(12, 1)


def text(columns, names=None, separator=",", header=True):
    names = names or list(columns)
    return "\n".join(map(separator.join, [names] * header + list(zip(*map(columns.get, names), strict=True))))


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, content):
    with open(name, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(content)
    return name


def run(*arguments):
    return CliRunner().invoke(app, ["classify", *arguments], catch_exceptions=False)


def classify(train, test, *options):
    return run(written("train.csv", train), written("test.csv", test), "--epochs", "5", *options)


def test_labels_print_as_spelled_and_the_model_is_saved():
    result = classify(text(TRAIN), text(TEST), "--label", "Grade", "--save", "model.npz")
    assert result.stdout.splitlines() == TEST["grade"]
    assert "identifiers: 'record', 'name'" in result.stderr and "constant: 'site'" in result.stderr
    assert "12 of 12 labelled rows" in result.stderr
    rows = list(map(json.loads, run("model.npz", "test.csv", "--json").stdout.splitlines()))
    assert [(row["line"], max(row["spikes"], key=row["spikes"].get)) for row in rows] == list(
        enumerate(TEST["grade"], 2)
    )
    with pytest.raises(IsocortexError, match="--epochs does not apply"):
        run("model.npz", "test.csv", "--epochs", "3")
    with pytest.raises(IsocortexError, match="learned the column 'grade'"):
        run("model.npz", "test.csv", "--label", "site")


@pytest.mark.parametrize(
    "test",
    [
        text(TEST, ["colour", "noise", "mass"]),
        "Export,,\n\n"
        + text(TEST, ["noise", "grade", "colour", "mass"], ";").replace("mass", "MASS").replace(".", ","),
        text(TEST, header=False),
        text(TEST, list(TEST)[:-1], "\t", header=False),
        text(TEST | {"grade": ["?"] * 12, "noise": [""] * 12, "extra": ["x"] * 12}),
    ],
    ids=range(5),
)
def test_the_second_table_may_be_laid_out_otherwise(test):
    assert classify(text(TRAIN), test, "--label", "grade").stdout.splitlines() == TEST["grade"]


@pytest.mark.parametrize(("header", "label"), [(True, "kind"), (True, "3"), (False, "3")])
def test_a_table_of_words_alone(header, label):
    words = {"colour": ["#f00", "pale blue"] * 6, "size": ["s", "m", "l"] * 4, "kind": ["+", "-"] * 6}
    result = classify(text(words, header=header), text(words, ["colour", "size"], header=header), "--label", label)
    assert result.stdout.split() == words["kind"]


def test_new_categories_and_unlabelled_rows_are_told():
    train, test = TRAIN | {"grade": ["", *TRAIN["grade"][1:]]}, TEST | {"colour": ["teal", *TEST["colour"][1:]]}
    result = classify(text(train), text(test), "--label", "grade")
    assert result.stdout.splitlines()[1:] == TEST["grade"][1:]
    assert (
        "no label: 1 of 60" in result.stderr and "'colour' has a rare or new category, such as 'teal'" in result.stderr
    )


def test_the_estimators_model_serves_the_command():
    OlfactoryClassifier().fit([[0.0, "a"], [0.1, "a"], [5.0, "b"], [5.1, "b"]], [3, 3, 4, 4]).save("model.npz")
    assert run("model.npz", written("test.csv", "5,b\n0,a")).stdout.split() == ["4", "3"]


def test_kinds_of_columns():
    columns = {
        "0": ["<5", "unknown", *map(str, range(10, 90, 10))] * 3,
        "1": [f"2024-03-{day + 1:02}" for day in range(30)],
        "PatientID": [str(number * 997) for number in range(30)],
        "income": [str(number * 997) for number in range(30)],
        "step": list(map(str, range(30))),
        "Subject ID": [f"s{number % 25}" for number in range(30)],
        "y": ["EU", "NA"] * 15,
    }
    frame = Frame(written("train.csv", text(columns)), expected=["y"])
    schema, examples = Schema.of(frame, "y", (), ["step"], print)
    assert [source[:2] for source in schema.sources] == [
        (0, "number"),
        (0, "text"),
        (1, "time"),
        (3, "number"),
        (4, "number"),
    ]
    assert examples.classes == ["EU", "NA"] and np.diff(examples.columns[2]).tolist() == [86400] * 29
    assert examples.columns[1][:3].tolist() == ["<5", "unknown", ""] and np.isnan(examples.columns[0]).sum() == 6


@pytest.mark.parametrize(
    ("train", "test", "label", "message"),
    [
        (text(TRAIN), text(TEST), "kind", "no column 'kind'. Its columns are 'record'"),
        (text(TRAIN), text(TEST, ["mass", "noise"]), "grade", "lacks the column 'colour' of train.csv"),
        (text(TRAIN), text(TEST).replace(TEST["mass"][0], "heavy"), "grade", "line 2: 'heavy' in column 'mass'"),
        (text(TRAIN).replace(TRAIN["mass"][0], "5o0"), text(TEST), "grade", "line 2: '5o0' in column 'mass'"),
        (text(TRAIN), text(TEST), "site", "'site' of train.csv has only one class"),
        (text(TRAIN), text(TEST), "mass", "60 different values in 60 rows"),
        (text(TRAIN, ["name", "grade"]), text(TEST), "grade", "no column to learn from"),
        (text(TRAIN), ",".join(TEST), "grade", "test.csv has no rows"),
        (text(TRAIN, header=False), text(TEST), "7", "test.csv seems to have a header"),
    ],
    ids=range(9),
)
def test_mistakes_are_named(train, test, label, message):
    with pytest.raises(IsocortexError, match=message):
        classify(train, test, "--label", label)


def test_damaged_tables_are_read_or_refused():
    rng, outcomes = np.random.default_rng(0), set()
    for names in [None, ["colour", "name", "site", "grade"]] * 100:
        content = list(text(TEST, names)[: rng.integers(1500)])
        for at in rng.integers(len(content) + 1, size=rng.integers(1, 6)):
            content[at : at + rng.integers(9)] = rng.choice(list('09,;."\n\t -e#'), rng.integers(4)).tolist()
        try:
            frame = Frame(written("train.csv", "".join(content)), expected=["grade"][: rng.integers(2)])
            schema, examples = Schema.of(frame, "grade", (), (), print)
            outcomes.add(len(schema.read(frame, "it", print)[0][0]) == len(frame) >= len(examples.labels))
        except IsocortexError as error:
            outcomes.add(None if "train.csv" in str(error) else False)
    assert outcomes == {True, None}
