import sys

import numpy as np
import pandas as pd
import pytest
from watching import texture

import pixeldrift as pxd
from pixeldrift.io.pictures import Canvas

av = pytest.importorskip("av")

MOVIE = (255 * texture("plane", 0, frames=12)[:, :32]).round().astype(np.uint8)


def write(path, codec, rate, pixels="yuv420p"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, width=48, height=32, pix_fmt=pixels, bit_rate=2_000_000)
        for frame in [*(av.VideoFrame.from_ndarray(own, "gray") for own in MOVIE), None]:
            container.mux(stream.encode(frame))


def read(folder, *names, **reading):
    table = pd.DataFrame({"image": np.resize(names, 40), "rt": 0.5, "response": ["left", "right"] * 20})
    return pxd.read_trials(table, folder, **reading).stimuli


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "rate", "error"),
    [("a.mkv", "ffv1", "gray", 60, 0.01), ("a.MP4", "h264", "yuv420p", 30, 3), ("a.avi", "mjpeg", "yuvj420p", 25, 5)],
)
def test_a_video_has_its_frames_and_its_rate(tmp_path, name, codec, pixels, rate, error):
    write(tmp_path / name, codec, rate, pixels)
    movies = read(tmp_path, name)
    frames = next(movies.play(movies.clips()[0], Canvas(48, 48, "gray"))).grey[:, 8:40]
    assert abs(frames - MOVIE.astype(float)).mean() < error
    assert movies.rate == pytest.approx(rate, rel=0.01)
    assert read(tmp_path, name, frame_rate=75).rate == 75


def test_videos_whose_rates_disagree_have_none(tmp_path):
    for rate in (20, 30):
        write(tmp_path / f"{rate}.mp4", "h264", rate)
    assert read(tmp_path, "20.mp4", "30.mp4").rate is None


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile a.mp4\n"])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    write(tmp_path / "a.mp4", "h264", 30)
    (tmp_path / "b.mp4").write_bytes(content)
    with pytest.raises(pxd.InputError, match=r"b\.mp4: cannot be read as a video"):
        read(tmp_path, "a.mp4", "b.mp4")


def test_a_file_that_was_cut_off_is_refused(tmp_path):
    write(path := tmp_path / "a.mkv", "ffv1", 30, "gray")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(pxd.InputError, match=r"should last 0\.40 s"):
        read(tmp_path, "a.mkv")


def test_without_pyav_the_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.mp4").touch()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(pxd.InputError, match=r"pixeldrift\[video\]"):
        read(tmp_path, "a.mp4")
