"""Migrates the model of a format 1 run folder, so that it predicts as it did.

That format kept one estimate of each person's coefficients and no draws. Its columns were the levels of each `--vary`
term, and its vector was: the decision model's coordinates, the rates, the readout's weights, and then the terms'
coefficients for drifts, starts, biases and the other parameters.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from pixeldrift.decision import MODELS
from pixeldrift.encoders.mst import MST
from pixeldrift.io.pictures import Canvas
from pixeldrift.model.columns import CERTAIN, FITTED, LABEL_COLUMNS
from pixeldrift.model.defaults import RATES
from pixeldrift.model.draws import Draws
from pixeldrift.model.spec import IMAGE, MATCH, MISMATCH, Coefficient, Readout, Spec
from pixeldrift.model.variables import Variable

_FROZEN_COLUMNS = [*LABEL_COLUMNS, *FITTED]


def migrate(old: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[Spec, dict[str, Tensor]]:
    """The spec and the tensors of today's format, from run.json's `model` and the stored weights."""
    model, labels, people = MODELS[old["decision"]], old["labels"], weights["posterior.mean"]
    coefficients = [
        Coefficient(name, "Intercept", name) for name in [*model.coordinates, *RATES[: 1 + old["deadline"]]]
    ]
    readout = old["canvas"] and Readout(
        0 if old["frozen"] else max(1, old["loadings"]),
        old["channels"],
        _FROZEN_COLUMNS * old["frozen"],
        old["named"],
        old["told"],
    )
    for output in range(readout.outputs * readout.channels if readout else 0):
        predictor = ["drift", *model.starts][output // readout.outputs]
        coefficients.append(Coefficient(predictor, "image", predictor, IMAGE, output=output))
        if not old["loadings"]:  # the outputs were the drifts themselves
            people = torch.cat(
                [people[:, : len(coefficients) - 1], people.new_ones(1, 1), people[:, len(coefficients) - 1 :]], 1
            )

    intercept: dict[str, Any] = {
        "parameter": "drift",
        "categories": [],
        "cells": [[]],
        "slopes": [],
        "centre": 0,
        "scale": 1,
        "offsets": [0],
    }
    roles = [MATCH, MISMATCH] if old["matched"] else list(range(len(labels)))
    by_response: dict[str, list[tuple[str, Any]]] = {
        "drift": [("drift", role) for role in roles],
        "start": [(start, role) for start in model.starts for role in roles],
        "bias": [("start", place) for place in range(len(labels))],  # it acted as today's starts do
    }
    levels: dict[str, list[str]] = {}
    for term in [*[intercept] * old["intercept"], *old["terms"]]:
        name = model.aliases.get(term["parameter"], term["parameter"])
        for cell, offset in zip(term["cells"], term["offsets"], strict=True):
            product = [(column, 0) for column in term["slopes"]]
            for column, level in zip(term["categories"], cell, strict=True):
                known = levels.setdefault(column, [])
                known += [level] * (level not in known)
                product.append((f"C({column})", known.index(level)))
            less = [(term["centre"] + offset * term["scale"], ())]
            if name == "bias":  # less its mean over the responses
                places = len(coefficients) + torch.arange(len(labels))
                people = people.index_copy(1, places, people[:, places] - people[:, places].mean(1, keepdim=True))
            coefficients += [
                Coefficient(name, "", predictor, role, product, less, term["scale"])
                for predictor, role in by_response.get(name, [(name, None)])
            ]
    variables = {f"C({column})": Variable(column, known) for column, known in levels.items()}
    variables |= {column: Variable(column) for term in old["terms"] for column in term["slopes"]}
    terms = [
        [term["parameter"], *(f"C({column})" for column in term["categories"]), *term["slopes"]]
        for term in old["terms"]
        if model.aliases.get(term["parameter"], term["parameter"]) != "bias"
    ]
    windows, canvas = (
        {person: tuple(window) for person, window in old["windows"].items()},
        old["canvas"] and Canvas(**old["canvas"]),
    )
    spec = Spec(
        old["encoder"],
        old["decision"],
        labels,
        windows,
        canvas,
        readout,
        variables,
        coefficients,
        terms,
        {},
        {},
        old["deadline"],
        moving=old["encoder"] == MST,
    )

    tensors = {name: value.clone() for name, value in weights.items() if name.startswith("network.")}
    if old["frozen"]:  # every image was taken to have a distractor
        tensors["network.readout.bias"].view(len(labels), -1)[:, 1] += CERTAIN
    draws = vars(Draws.at(people))
    return spec, tensors | {
        f"{part}.{name}": value for part in ("posterior", "held_out") for name, value in draws.items()
    }
