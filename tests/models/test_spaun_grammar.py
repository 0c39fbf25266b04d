import re

import numpy as np
import pytest

from isocortex.errors import TaskError
from isocortex.models.spaun.grammar import LONGEST_TASK, parse
from isocortex.models.spaun.tasks import read_instructions

RULES = read_instructions(["step 1 is recall; step 2 write 42", "ON 4  do counting"])
ITEM = r"(\d|#\d|\{[^{}]+\})"
ONE, LIST = rf"\[{ITEM}\]", rf"\[{ITEM}{{1,8}}\]"
RECALL, COUNT = rf"{LIST}([RF]?\?)+", rf"{ONE}{ONE}\?"
# The same language, written another way.
LANGUAGE = re.compile(
    rf"(A0{ONE}([RF]?\?)+|A[13]{RECALL}|A2\?([01]\?)*[01]?|(A[4C]|M4){COUNT}|A5{LIST}[PK]{ONE}\?"
    rf"|A6({LIST}{LIST}){{2,}}{LIST}\?|A7({LIST}{LIST}{LIST})+{LIST}{LIST}\?|A[89](\?{ITEM}+)+"
    rf"|MP1{RECALL}(V\?)?|MP2\?)+"
)
EXAMPLES = (
    *("A0[#2]?", "A1[{seven.png}]?", "A2?1?0?", "A3[4275]R?F??", "A4[5][3]?", "A5[938]P[2]?", "A5[938]K[8]?"),
    *("A6[0014][14][0024][24][0094][94][0074]?", "A7[1][11][111][2][22][222][3][33]?", "A8?12?1", "A9?4"),
    *("AC[{a}][{b}]?", "MP1[427]?V?", "M4[1][2]?A3[12345678]?"),
)


def accepts(task):
    try:
        parse(task, RULES)
    except TaskError as error:
        assert 1 <= int(re.match(r"At position (\d+) ", str(error))[1]) <= len(task) + 1
        return False
    return True


def test_damaged_tasks_are_accepted_exactly_when_a_regular_expression_accepts_them():
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(20_000):
        task = list("".join(rng.choice(EXAMPLES, rng.integers(1, 3))))
        for _ in range(rng.integers(3)):
            at = rng.integers(len(task))
            task[at : at + rng.integers(2)] = rng.choice(list("01249[]?ACFKMPRV#{}!\0"), rng.integers(2))
        task = "".join(task)
        assert accepts(task) == bool(LANGUAGE.fullmatch(task)), task
        accepted += accepts(task)
    assert 5000 < accepted < 15_000


def test_spaces_and_letter_case_do_not_matter_outside_braces():
    tokens = parse(" a3 [4 {My File.png}]\tr ?")
    assert [token.text for token in tokens] == ["A", "3", "[", "4", "{My File.png}", "]", "R", "?"]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("", "position 1 .* expected A .* the task ends"),
        ("A3[42x]?", "position 6 .* expected ] .* found 'X'"),
        ("A3[42]", r"position 7 .* expected \?"),
        ("A3[]?", "position 4 .* expected a digit"),
        ("A3[123456789]?", "position 12 .* only 8 items"),
        ("A4[12][3]?", "position 5 .* only 1 item"),
        ("A7[1][2][3][4]?", "position 15 .* rows of three"),
        ("A1[٣]?", "position 4 "),
        ("A1[ß]?", "position 4 "),
        ("MP3[1]?", "position 3 .* 'step 3'"),
        ("V", "position 1 .* no step was started"),
        ("A" * (LONGEST_TASK + 1), "the limit is"),
    ],
    ids=range(12),
)
def test_a_malformed_task_names_the_position_and_the_cause(task, message):
    with pytest.raises(TaskError, match=message):
        parse(task, RULES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recall", "should read like"),
        ("step 9 is recall", "steps run from 1 to 8"),
        ("on 1 write x", "1 to 8 digits"),
        ("on 1 do dishes", "one of: copy"),
        ("on 1 write 2; on 1 write 3", "same condition"),
        (";".join(f"on {digit} write 1" for digit in range(9)), "the limit is 8"),
    ],
)
def test_a_malformed_instruction_is_refused(text, message):
    with pytest.raises(TaskError, match=message):
        read_instructions([text])
