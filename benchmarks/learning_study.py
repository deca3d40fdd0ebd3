"""A simulated study of the paper's size, from `experiment export` to the answer with no column options.

    python benchmarks/learning_study.py FOLDER [--people 56] [--rule criterion-sum]

Observers learn by one rule, and play the whole study through the experiment's own engine. That takes minutes, and
is done once for each FOLDER. An observer's RT has the mean of a diffusion that gives their choice's probability.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from common import command

import pixeldrift as pxd
from pixeldrift.learning.population import DIFFICULTIES, DURATIONS_MS

FACTORS = {DURATIONS_MS[name]: factor for name, factor in DIFFICULTIES.items()}
