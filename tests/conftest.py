import os
import sys
from pathlib import Path

import pytest
import torch
from drawing import checked
from efforts import BRIEF, FULL, TOKEN, sampling
from huggingface_hub import constants
from hypothesis import settings
from studies import QUICK, flanker_trials, write_flanker_images
from threadpoolctl import threadpool_limits

import pixeldrift as pxd
from pixeldrift.cli import main

# The tests run in one process per core. Commands that they start get one thread too, and so round alike.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
threadpool_limits(1)

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are imported

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Encoded movies go to a folder of the tests' own. The default fit finds no published weights, as when offline."""
    constants.HF_HUB_CACHE = os.environ["HF_HUB_CACHE"] = str(tmp_path_factory.mktemp("hub"))
    constants.HF_HUB_OFFLINE, os.environ["HF_HUB_OFFLINE"] = True, "1"
    constants.HF_ASSETS_CACHE = os.environ["HF_ASSETS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the program in this process, and gives its exit status, output and errors."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pixeldrift", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session", autouse=True)
def _brief_sampling():
    with sampling(BRIEF):
        yield


@pytest.fixture(scope="session", autouse=True)
def _checked_figures():
    with checked(files=False):
        yield


@pytest.fixture
def figure_files():
    """Writes real PDF and PNG files, for a test that opens them."""
    with checked(files=True):
        yield


@pytest.fixture
def full_effort():
    """Samples for as long as a user's fit would, for a test that needs precise draws."""
    with sampling(FULL):
        yield


@pytest.fixture
def token_effort():
    """Takes a few draws near the mode, for a test that reads neither intervals nor the check on convergence."""
    with sampling(TOKEN):
        yield


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A folder with trials.csv and stimuli/: three simulated people on a four-image flanker task."""
    folder = tmp_path_factory.mktemp("study")
    flanker_trials().to_csv(folder / "trials.csv", index=False)
    write_flanker_images(folder / "stimuli")
    return folder


@pytest.fixture(scope="session")
def saved(study):
    """The study, fitted from its images and saved."""
    with sampling(BRIEF):
        return pxd.fit(study / "trials.csv", study / "stimuli", out=study / "run", epochs=150, **QUICK)


@pytest.fixture(scope="session")
def real_data():
    if "PIXELDRIFT_TEST_DATA" not in os.environ:
        pytest.skip("PIXELDRIFT_TEST_DATA is not set")
    return Path(os.environ["PIXELDRIFT_TEST_DATA"])
