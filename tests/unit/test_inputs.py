import hashlib
import io
import tarfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest
from PIL import Image

from orchestrator.app.context.run_context import open_workspace
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.inputs import cifar, datasets
from orchestrator.inputs.photos import Photos


@pytest.fixture
def workshop(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with open_workspace(Options(), Progress()) as opened:
        yield opened


def decoded(source, workshop, batch, size=32):
    folder = workshop.temporary("batches")
    datasets.write_batches(
        datasets.find(str(source), workshop), {"a": batch, "b": batch}, size, folder
    )
    return np.load(folder / "a.npy"), np.load(folder / "b.npy")


def records(label_bytes):
    """Three records, each with one value in its red, its green and its blue plane."""
    return b"".join(
        bytes([7] * label_bytes) + bytes(np.repeat([n, n + 10, n + 20], 1024).astype("u1"))
        for n in range(3)
    )


def archive(path):
    with tarfile.open(path, "w:gz") as tar:
        member = tarfile.TarInfo("cifar-10-batches-bin/test_batch.bin")
        member.size = len(records(1))
        tar.addfile(member, io.BytesIO(records(1)))
    return path


@pytest.mark.parametrize(
    ("member", "label_bytes", "classes"), [("test_batch", 1, 10), ("test", 2, 100)]
)
def test_cifar_records_are_planes_behind_labels(tmp_path, workshop, member, label_bytes, classes):
    (tmp_path / "release").mkdir()
    (tmp_path / f"release/{member}.bin").write_bytes(records(label_bytes))
    a, b = decoded(tmp_path, workshop, 4)
    assert a[:, 5, 9].tolist() == [[0, 10, 20], [1, 11, 21], [2, 12, 22], [0, 10, 20]]
    assert b[0, 0, 0].tolist() == [2, 12, 22]
    assert datasets.find(str(tmp_path), workshop).classes == classes


def test_cifar_cut_short_is_refused(tmp_path, workshop):
    (tmp_path / "test_batch.bin").write_bytes(records(1)[:-1])
    with pytest.raises(UsageError, match="3073-byte records"):
        datasets.find(str(tmp_path), workshop)
    cut = archive(tmp_path / "c.tar.gz")
    cut.write_bytes(cut.read_bytes()[:60])
    with pytest.raises(UsageError, match="no whole CIFAR archive"):
        datasets.find(str(cut), workshop)


def test_cifar_is_downloaded_once_and_only_with_its_checksum(tmp_path, workshop, monkeypatch):
    served = archive(tmp_path / "cifar-10-binary.tar.gz")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/{served.name}"
    release = replace(cifar.RELEASES["cifar10"], url=url)
    try:
        monkeypatch.setitem(cifar.RELEASES, "cifar10", release)
        with pytest.raises(FairlapError, match="wrong checksum"):
            datasets.find("cifar10", workshop)
        assert not cifar.cached_archive("cifar10", workshop).exists()
        md5 = hashlib.md5(served.read_bytes()).hexdigest()
        monkeypatch.setitem(cifar.RELEASES, "cifar10", replace(release, md5=md5))
        assert len(datasets.find("cifar10", workshop).labels) == 3
    finally:
        server.shutdown()
        server.server_close()
    assert len(datasets.find("cifar10", workshop).labels) == 3
    cifar.cached_archive("cifar10", workshop).unlink()
    with pytest.raises(FairlapError, match="cannot download cifar10"):
        datasets.find("cifar10", workshop)


def test_photos_of_any_kind_are_found_among_strays(tmp_path, workshop):
    folder = tmp_path / "photos"
    (folder / "cats").mkdir(parents=True)
    Image.new("RGBA", (50, 90), (200, 0, 0, 255)).save(folder / "a.PNG")
    Image.new("L", (300, 40), 80).save(folder / "cats/b.JPG")
    Image.fromarray(np.full((9, 9), 128 * 256, "u2")).save(folder / "deep.png")
    for stray in ("Thumbs.db", "._a.PNG", "notes.txt"):
        (folder / stray).write_text("stray")
    a, _ = decoded(folder, workshop, 3, size=17)
    assert a.shape == (3, 17, 17, 3)
    assert a[:, 8, 8].tolist() == [[200, 0, 0], [80, 80, 80], [128, 128, 128]]


def test_a_photo_is_turned_upright_and_one_is_enough(tmp_path, workshop):
    pixels = np.zeros((64, 64, 3), "u1")
    pixels[:32] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "turned.png", exif=exif)
    a, b = decoded(tmp_path, workshop, 1)
    assert (a[0, 16, 2, 0], a[0, 16, 29, 0]) == (0, 255)
    assert (b[0, 16, 2, 0], b[0, 16, 29, 0]) == (255, 0)


def test_a_broken_photo_is_named(tmp_path, workshop):
    (tmp_path / "broken.jpg").write_text("no photo")
    with pytest.raises(UsageError, match=r"cannot read broken\.jpg"):
        datasets.find(str(tmp_path), workshop)


@pytest.mark.parametrize(
    ("folders", "classes", "truth"),
    [
        (["10", "7"], 1000, [10, 7]),
        (["10", "7"], 9, None),
        (["cat", "ant"], 2, [0, 1]),
        (["cat", "ant"], 1000, None),
        (["", "cat"], 2, None),
    ],
)
def test_subfolders_are_labels_only_where_they_fit_the_model(tmp_path, folders, classes, truth):
    for name in folders:
        (tmp_path / name).mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name / "a.png")
    assert Photos(tmp_path, "photos", 512).truth(classes) == truth
