import numpy as np

from isocortex.reproduce.study import Study
from isocortex.reproduce.text import attractors, books
from isocortex.reproduce.text.trained import Corpus


def test_only_words_of_one_fitting_sentence_are_credited(tmp_path):
    (tmp_path / "book").write_text("a red fox ran\na big dog ran\nthe big cat sat")
    corpus, given = Corpus(), ["a", "[?]", "[?]", "ran"]
    corpus.add([tmp_path / "book"])
    results = "a big dog ran", "a red dog ran", "a big cat ran", "a no such ran"
    assert [corpus.most_right(given, result.split()) for result in results] == [2, 1, 1, 0]


def test_only_damaged_words_and_sentences_are_graded():
    grades = books.graded(["the cat sat", "so be it"], ["*he c*t sat", "so be it"], ["The cot sat", "so be it"])
    assert grades == [[1, 2]]
    assert books.share_right(np.array(grades)) == 0.5


def test_attractors_hold_the_reported_share_of_patterns(tmp_path):
    assert attractors.capacity(Study(tmp_path, count=1)).met
