"""Real photos, from scikit-image's samples."""

import shutil
from pathlib import Path

import skimage.data


def copy_photos(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        shutil.copy(Path(skimage.data.__file__).with_name(name), folder)
