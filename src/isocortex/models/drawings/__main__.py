"""python -m isocortex.models.drawings OUTPUT [FOLDER]"""

import argparse
import sys
from pathlib import Path

from isocortex.errors import IsocortexError
from isocortex.models.drawings.recogniser import Recogniser, train_on_catalogue
from isocortex.report.destination import checked_destination


def main() -> None:
    parser = argparse.ArgumentParser("python -m isocortex.models.drawings", description="Train a belief hierarchy.")
    parser.add_argument("output", help="the .npz file to write")
    parser.add_argument("folder", nargs="?", help="an image, or a folder of images, for each label. Default: our 91")
    options = parser.parse_args()
    try:
        destination = checked_destination(Path(options.output), suffixes=(".npz",))
        hierarchy = Recogniser.from_folder(options.folder).hierarchy if options.folder else train_on_catalogue()
        hierarchy.save(destination)
    except IsocortexError as error:
        sys.exit(str(error))
    print(f"Learned {len(hierarchy.labels):,} labels.", file=sys.stderr)


if __name__ == "__main__":
    main()
