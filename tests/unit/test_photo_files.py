"""Folders of photos as people keep them."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from orchestrator.domain.errors import UsageError
from orchestrator.inputs import datasets
from orchestrator.inputs.photos import Photos

# Three bands of grey, as shares of white, and the 8-bit values that they stand for.
BANDS = np.repeat([[0.0, 0.2, 1.0]], 40, axis=1).repeat(120, axis=0)
EIGHT_BITS = [0, 51, 255]


def bands(folder):
    return np.asarray(Photos(folder, "photos", 512).image(0, 30))[15, [2, 15, 27], 1].tolist()


@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        ("a.tif", "f4", 1),
        ("a.tif", "f4", 255),
        ("a.tif", "f4", 65535),
        ("a.tif", "i4", 255),
        ("a.tif", "i4", 65535),
        ("a.tif", "<u2", 65535),
        ("a.tif", ">u2", 65535),
        ("a.tif", "<u2", 255),
        ("a.png", "<u2", 65535),
        ("a.pfm", "f4", 1),
    ],
)
def test_deep_pixels_keep_their_brightness(tmp_path, name, dtype, white):
    Image.fromarray((BANDS * white).astype(dtype)).save(tmp_path / name)
    assert bands(tmp_path) == EIGHT_BITS


@pytest.mark.parametrize("white", [1020, 4095, 65535])
@pytest.mark.parametrize(
    ("name", "magic", "channels"), [("a.pgm", "P5", 1), ("a.pnm", "P5", 1), ("a.ppm", "P6", 3)]
)
def test_a_16_bit_pnm_is_scaled_by_its_header(tmp_path, name, magic, channels, white):
    pixels = (BANDS * white).astype(">u2").repeat(channels, axis=1)
    (tmp_path / name).write_bytes(f"{magic} 120 120 {white}\n".encode() + pixels.tobytes())
    assert bands(tmp_path) == EIGHT_BITS


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        ((BANDS * 2 - 1).astype("f4"), "run from -1 to 1,"),
        ((BANDS * 1.5).astype("f4"), "run from 0 to 1.5,"),
        ((BANDS * 10**6).astype("i4"), "run from 0 to 1,000,000,"),
        ((BANDS * 1023).astype("u2"), "run from 0 to 1,023,"),
        (np.where(BANDS, BANDS, np.nan).astype("f4"), "NaN"),
    ],
)
def test_pixels_of_no_usual_range_are_refused_with_the_cause(tmp_path, pixels, cause):
    Image.fromarray(pixels).save(tmp_path / "a.tiff")
    with pytest.raises(UsageError, match=rf"cannot read a\.tiff in photos: .*{cause}"):
        bands(tmp_path)


def test_a_tiff_that_pillow_cannot_decode_is_called_that(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, 3), "f4"), photometric="rgb")
    with pytest.raises(UsageError, match=r"TIFF.* such as colour in 32 bits"):
        bands(tmp_path)


def test_linked_classes_are_read_and_all_else_is_named(tmp_path):
    folder = tmp_path / "photos"
    for place in (folder / "cat", tmp_path / "elsewhere"):
        place.mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(place / "1.jfif", "JPEG")
    (folder / "ant").symlink_to(tmp_path / "elsewhere")
    (folder / "best").symlink_to("cat")
    (folder / "cat/up").symlink_to("..")
    (folder / "cat/gone.jpg").symlink_to("nowhere")
    for stray in (".DS_Store", "._1.jpg", "cat/2.heic"):
        (folder / stray).touch()
    photos = Photos(folder, "photos", 512)
    assert (photos.labels, photos.truth(2)) == (["ant/1.jfif", "cat/1.jfif"], [0, 1])
    assert photos.notes == [
        "In photos, 6 entries are left out: best/ (a link to a folder that is read already), "
        "cat/2.heic (no image file), cat/gone.jpg (a broken link), "
        "cat/up/ (a link to a folder that is read already), ._1.jpg (hidden), and 1 more."
    ]
    assert "holds 2 image files. Fairlap uses 1" in Photos(folder, "photos", 1).notes[1]


def test_a_data_sets_calibration_images_are_held_out(tmp_path):
    for number in range(40):
        Image.new("L", (8, 8), number).save(tmp_path / f"{number:02}.png")
    photos = Photos(tmp_path, "photos", 512)
    counts = {"calibration": 32, "quality": datasets.quality_count(photos)}
    datasets.write_batches(photos, counts, 4, tmp_path)
    greys = {which: np.load(tmp_path / f"{which}.npy")[:, 0, 0, 0].tolist() for which in counts}
    assert greys["quality"] == list(range(30))
    assert set(greys["calibration"]) == set(range(30, 40))
    assert (
        json.loads((tmp_path / "samples.json").read_text())["orders"]["quality"] == greys["quality"]
    )
