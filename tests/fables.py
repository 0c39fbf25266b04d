"""A little text to train on, and pages printed from it."""

import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

STORY = """The miller walked down to the river before the morning bell, and found the water very low. He called his
daughter, who came running from the garden with a basket of apples. They looked at the great wheel together, but
neither of them could make it turn. "We must ask the stranger from London," said she. So they climbed the narrow road
toward the castle, where the stranger kept his books. He opened the door and listened with great patience. Then he
told them that a fallen tree had closed the valley, and that twenty horses would hardly move it. I don't know whether
Mr. Brown believed him."""
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "STIXGeneral.ttf")


def random_text(rng, sentences, vocabulary=40, longest=30):
    words = ["the", "of", *("".join(rng.choice(list("abcdé"), rng.integers(1, 6))) for _ in range(vocabulary))]
    lines = (" ".join(rng.choice(words, rng.integers(1, longest))) for _ in range(sentences))
    return "\n\n".join(line.replace(" of", ", Of") for line in lines)


def page(text=STORY, size=44, columns=1, damage=None, share=0.2, seed=0):
    """`damage` is "blot", "grey" or "erased". Letters are set one by one, so that each can be hit exactly."""
    font, rng, lines = ImageFont.truetype(FONT, size), np.random.default_rng(seed), textwrap.wrap(text, 64 // columns)
    rows = -(-len(lines) // columns)
    image = Image.new("L", (34 * size, round((rows + 4) * 1.3 * size)), 255)
    pen = ImageDraw.Draw(image)
    for number, line in enumerate(lines):
        x, y = size * (2 + 16 * (number // rows)), size * 1.3 * (2 + number % rows)
        for letter in line:
            if not (damage and letter.isalpha() and rng.random() < share):
                pen.text((x, y), letter, 0, font)
            elif damage != "erased":
                pen.ellipse(pen.textbbox((x, y), letter, font), 0 if damage == "blot" else 170)
            x += font.getlength(letter)
    return image
