"""The search for the first wrong layer, and what `explain` says from a result alone."""

import numpy as np
import pytest

import orchestrator
from orchestrator.analysis.comparators.base import Rules
from orchestrator.analysis.outputs import MismatchError
from orchestrator.app.explain.probes import ExposedLayer, Listing, Probe
from orchestrator.app.explain.search import Judge, first_wrong_layer
from orchestrator.domain.errors import UsageError
from orchestrator.domain.fixture import Element, Fixture, Mismatch
from tests import results
from workloads.explain import probe

MISMATCH = Mismatch(
    output="output_1",
    label="output.depth",
    input="b",
    comparator="real_values",
    worst=[Element(index=[3, 7], value="nan", expected="0.25")],
)
FIXTURE = Fixture(
    **dict.fromkeys(("id", "weights", "dataset", "made_with"), ""),
    **{"sha256": {}, "rows": [], "samples": [], "errors": {}},
    **{"fault_error": 1, "other_input_error": 1},
)
EXACT = np.random.default_rng(0).standard_normal((8, 16))


def searched(errors, at_once=100, output_error=1.0, rounding_error=0.0):
    """Searches layers with these relative errors. Gives the outcome and the number of probes."""
    layers = [probe.Layer(f"v{n}", f"value {n}", f"layer{n}", "Add", 1) for n in range(len(errors))]
    probes = []

    def prober(start, stop):
        request = probe.Request("reference", "y", "b", "fp32", start, stop, at_once, [])
        facts = {"is_real": True, "rounding_error": rounding_error, "large_above": None}
        exposed = [
            ExposedLayer(**vars(layers[n]), position=n, **facts)
            for n in probe.chosen(layers, request)
        ]
        assert len(exposed) <= at_once
        values = {layer.key: EXACT * (1 + errors[layer.position]) for layer in exposed}
        reference = dict.fromkeys(values, EXACT)
        rounding = dict.fromkeys(values, EXACT * rounding_error)
        listing = Listing(count=len(layers), exposed=exposed, last=None)
        probes.append(Probe(listing, reference, rounding, {"b": values}))
        return probes[-1]

    fault = output_error and MismatchError("wrong", MISMATCH, output_error)
    judge = Judge(FIXTURE, Rules("fp32", "fp32", 1e-4), lambda _: fault)
    return first_wrong_layer(prober, judge, MISMATCH), len(probes)


@pytest.mark.parametrize(("at_once", "most_probes"), [(100, 1), (5, 3), (1, 6)])
def test_the_first_wrong_layer_is_found_however_few_fit_at_once(at_once, most_probes):
    for first in range(40):
        search, probes = searched([1e-7] * first + [0.1] * (40 - first), at_once)
        assert (search.finding, search.layer.name) == ("layer", f"layer{first}")
        assert getattr(search.last_right, "name", None) == (f"layer{first - 1}" if first else None)
        assert search.layer_reason.startswith("errs by 1.0e-01")
        assert search.layer_mismatch.input == "b"
        assert probes <= most_probes


def test_a_layer_that_rounding_disturbs_as_much_is_not_blamed():
    assert searched([2e-3, 0.5])[0].layer.name == "layer0"
    assert searched([2e-3, 0.5], rounding_error=1e-3)[0].layer.name == "layer1"


@pytest.mark.parametrize(
    ("errors", "output_error", "finding"),
    [
        ([1e-7, 1e-7], 0.5, "after_last_layer"),
        ([4e-5, 8e-5], 1.2e-4, "gradual"),
        ([1e-7, 1e-7], None, "vanishes"),
        ([], 0.5, "not_searched"),
    ],
)
def test_no_layer_is_named_where_none_is_wrong(errors, output_error, finding):
    search, _ = searched(errors, output_error=output_error)
    assert (search.finding, search.layer) == (finding, None)


@pytest.mark.parametrize(
    ("frameworks", "why"),
    [("tensorflow", "and not in TensorFlow"), ("pytorch", "anonymized copy has lost its paths")],
)
def test_the_worst_elements_are_shown_where_the_cell_cannot_run_again(tmp_path, frameworks, why):
    manifest, runs = results.measured(frameworks=frameworks)
    manifest.anonymized = True
    runs[0].status, runs[0].reason, runs[0].mismatch = "wrong_output", results.HOSTILE, MISMATCH
    runs[0] = type(runs[0]).model_validate(vars(runs[0]))
    explained = orchestrator.explain(results.store(tmp_path, (manifest, runs)))
    (cell,) = explained.cells
    assert (cell.finding, cell.mismatch) == ("not_searched", MISMATCH)
    words = " ".join(str(explained).split())
    assert "The worst elements of output.depth, for the fixture's input b" in words
    assert "[3, 7] nan 0.25" in words
    assert why in words
    assert "\x1b" not in words


def test_a_result_without_a_wrong_output_has_nothing_to_explain(tmp_path):
    result = results.store(tmp_path, results.measured())
    assert "Nothing to explain" in str(orchestrator.explain(result))
    with pytest.raises(UsageError, match=r"002-pytorch-best .* gave no wrong output\. It is ok"):
        orchestrator.explain(result, cell="pytorch")
