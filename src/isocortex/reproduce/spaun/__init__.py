"""Spaun's twelve tasks, on random instances (Eliasmith et al. 2012; Choo 2018)."""

from isocortex.reproduce.spaun import learning, memory, reasoning, seeing

EXPERIMENTS = {
    "vision": seeing.vision,
    "recognition": seeing.recognition,
    "copy": seeing.copy,
    "matching": seeing.matching,
    "recall": memory.recall,
    "recall-curves": memory.recall_curves,
    "counting": reasoning.counting,
    "counting-time": reasoning.counting_time,
    "questions": reasoning.questions,
    "variables": reasoning.variables,
    "induction": reasoning.induction,
    "response": reasoning.response,
    "instructions": reasoning.instructions,
    "bandit": learning.bandit,
    "adaptation": learning.adaptation,
}
