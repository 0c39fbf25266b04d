"""The rules among which the basal ganglia choose. Every condition and effect is the activity of some neurons."""

from typing import TYPE_CHECKING

from isocortex.models.spaun.brain.parts import total
from isocortex.models.spaun.brain.selection import Rule
from isocortex.models.spaun.tasks import ARMS, FIXED_RESPONSES, TASK_SYMBOLS

if TYPE_CHECKING:
    from isocortex.models.spaun.brain.network import SpaunNetwork

# An arm's utility runs from this much below that of other rules, at a value of 0, to this much above at 1.
VALUE_WEIGHT = 0.3


def all_rules(brain: "SpaunNetwork") -> dict[str, Rule]:
    return _choosing_a_task(brain) | _reading(brain) | _closing_a_list(brain) | _asking(brain) | _answering(brain)


def _choosing_a_task(brain: "SpaunNetwork") -> dict[str, Rule]:
    see, digit, situation, told = brain.vision, brain.encoding.sees_digit, brain.situation, brain.instructions
    task, stage = situation.task, situation.stage
    forget = [task.clear, situation.order.clear, situation.choice.clear]
    forget += [situation.cell.set(0), situation.examples.set("none")]
    rules = {
        "new task": Rule([see["A"]], [stage.set("naming"), *forget]),
        "new instruction": Rule([see["M"]], [stage.set("cueing"), *forget]),
        "by step": Rule([see["P"], stage["cueing"]], [stage.set("stepping")]),
        "cue": Rule([digit, stage["cueing"]], [told.by_digit, stage.set("fetching")]),
        "step": Rule([digit, stage["stepping"]], [told.by_step, stage.set("fetching")]),
        "next step": Rule([see["V"]], [told.next_step, stage.set("fetching"), *forget]),
    }
    return rules | {
        f"begin {name}": Rule([see[symbol], stage["naming"]], [task.set(name), stage.set("listening")])
        for symbol, name in TASK_SYMBOLS.items()
    }


def _reading(brain: "SpaunNetwork") -> dict[str, Rule]:
    see, situation, memory, position = brain.vision, brain.situation, brain.memory, brain.encoding.position
    listening, bandit = situation.stage["listening"], situation.task["bandit"]
    start = memory.clear, position.first
    obey = brain.instructions.obey, situation.stage.set("listening")
    return {
        "open list": Rule([see["["], listening], start),
        "obey and open list": Rule([see["["], situation.stage["fetching"]], [*start, *obey]),
        "store item": Rule(
            [brain.encoding.sees_item, listening], [memory.store, position.forward, position.stored], [bandit]
        ),
        "backwards": Rule([see["R"]], [situation.order.set("backwards")]),
        "forwards": Rule([see["F"]], [situation.order.clear]),
        "query position": Rule([see["P"], listening], [situation.query.set("P")]),
        "query kind": Rule([see["K"], listening], [situation.query.set("K")]),
        "rewarded": Rule([see["1"], listening, bandit], [brain.reward.rewarded]),
        "not rewarded": Rule([see["0"], listening, bandit], [brain.reward.denied]),
    }


def _closing_a_list(brain: "SpaunNetwork") -> dict[str, Rule]:
    close, push, relation = brain.vision["]"], brain.memory.push, brain.transformation
    task, cell, examples = brain.situation.task, brain.situation.cell, brain.situation.examples
    pair, row = (close, task["variable"]), (close, task["induction"])
    learn = push, relation.learn, cell.set(0), examples.set("enough")
    return {
        "close list": Rule([close], [push], [task["variable"], task["induction"]]),
        "close input": Rule([*pair, cell[0]], [push, cell.set(1)]),
        "close first pair": Rule([*pair, cell[1], examples["none"]], [push, cell.set(0), examples.set("one")]),
        "close second pair": Rule([*pair, cell[1], examples["one"]], learn),
        "close later pair": Rule([*pair, cell[1], examples["enough"]], [*learn, relation.blend]),
        "close first cell": Rule([*row, cell[0]], [push, cell.set(1)]),
        "close second cell": Rule([*row, cell[1]], [push, cell.set(2)]),
        "close first row": Rule([*row, cell[2], examples["none"]], learn),
        "close later row": Rule([*row, cell[2], examples["enough"]], [*learn, relation.blend]),
    }


def _asking(brain: "SpaunNetwork") -> dict[str, Rule]:
    see, situation, position, match = brain.vision, brain.situation, brain.encoding.position, brain.comparison.match
    task, stage, choice, backwards = situation.task, situation.stage, situation.choice, situation.order["backwards"]
    ask, awaiting, digit = (see["?"], stage["listening"]), stage["awaiting"], brain.encoding.sees_digit
    fixed = awaiting, task["fixed"]
    begin = stage.set("answering"), situation.progress.clear
    answer, reactive = (*begin, position.first), situation.reactive
    rules = {
        "answer": Rule(ask, answer, [backwards, reactive, task["count"], task["bandit"], task["match"]]),
        "answer backwards": Rule([*ask, backwards], [*begin, position.last]),
        "write as told": Rule([see["?"], stage["fetching"]], [task.set("response"), *answer]),
        "start counting": Rule([*ask, task["count"]], [brain.memory.zero, stage.set("counting")]),
        "count on": Rule([stage["counting"]], [brain.memory.increment], [match]),
        "stop counting": Rule([stage["counting"], match], answer),
        "same": Rule([*ask, task["match"], match], [choice.set(1), *answer]),
        "different": Rule([*ask, task["match"]], [choice.set(0), *answer], [match]),
        "await stimulus": Rule([*ask, reactive], [stage.set("awaiting")]),
        "respond as told": Rule([digit, awaiting, task["response"]], [brain.instructions.by_digit, *answer]),
        "no response": Rule([digit, *fixed], [choice.clear, *answer], [see[known] for known in FIXED_RESPONSES]),
    }
    for stimulus, response in FIXED_RESPONSES.items():
        rules[f"respond to {stimulus}"] = Rule([see[stimulus], *fixed], [choice.set(response), *answer])
    for arm in range(ARMS):
        bonus = total((brain.reward.values[arm], 2 * VALUE_WEIGHT), (task["bandit"], -VALUE_WEIGHT))
        rules[f"pull arm {arm}"] = Rule([*ask, task["bandit"]], [choice.set(arm), *answer], bonus=bonus)
    return rules


def _answering(brain: "SpaunNetwork") -> dict[str, Rule]:
    situation, position, more = brain.situation, brain.encoding.position, brain.decoding.more
    stage, backwards = situation.stage, situation.order["backwards"]
    answering, write = stage["answering"], (brain.motor.write, situation.progress.set("begun"))
    reactive, looking = situation.reactive, brain.clock.attending
    return {
        "write": Rule([answering, more], [*write, position.forward], [backwards, looking]),
        "write backwards": Rule([answering, more, backwards], [*write, position.back], [looking]),
        "finish": Rule([answering], [stage.set("listening")], [more, reactive, looking]),
        "finish response": Rule([answering, reactive], [stage.set("awaiting")], [more, looking]),
    }
