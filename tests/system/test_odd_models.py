"""The output check on models with nested outputs, masks, ties, randomness, state and branches."""

import os

import numpy as np
import pytest

from tests import made_fixtures
from tests.helpers import CACHE, ROOT, SHORTEST, Cli, interpreter
from tests.made_fixtures import Wanted

pytestmark = pytest.mark.frameworks

RIGHT = (
    *("nested", "counting", "caching", "normalising_in_place", "masked", "infinite"),
    *("tied_ranking", "tied_lookup", "detections", "with_empty", "large_integers"),
    *("denormal_weights", "fixed_bags", "zero_tokens", "covariances", "in_place_shape"),
    *("in_place_on_zeros", "small_mask", "erasing", "centred", "integer_ranking"),
    *("unsorted_ranking", "with_attribute"),
)
REFUSED = {
    "generator": "its output is a generator, whose contents Fairlap cannot read",
    "moving_average": "its buffer average changes on each call",
    "remembering": "its attribute table['frame'] changes on each call",
    "rare_dropout": "it is random: a dropout (odd_models.py, line",
    "sampling": "it is random: it calls randn_like (odd_models.py, line",
    "python_random": "it is random or keeps a state",
    "constant": "its outputs stay the same on every kind of input that Fairlap tried",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    cli = Cli(folder, os.environ | {"FAIRLAP_CACHE_DIR": str(CACHE)})
    wanted = [Wanted(name, 9) for name in (*RIGHT, *REFUSED)]
    wanted += [
        Wanted(name, 9, paths=("eager", "traced")) for name in ("branching", "listed_branch")
    ]
    wanted += [Wanted("wide", 3000), Wanted("scaled_by_the_batch", 3000)]
    file, python = ROOT / "tests/odd_models.py", interpreter(cli, "pytorch")
    return {m.wanted.factory: m for m in made_fixtures.make(python, file, wanted, folder, cli.env)}


def reason(model, change):
    """Why the check refuses PyTorch's outputs for input b once `change` has edited them."""
    outputs = model.outputs()
    change(outputs["b"])
    run = model.verdict(outputs)
    assert (run.status == "wrong_output") == (run.mismatch is not None)
    return run.reason


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_answer_passes(made, name):
    assert made[name].verdict(made[name].outputs()).reason is None


@pytest.mark.parametrize(("name", "message"), REFUSED.items())
def test_a_model_that_cannot_be_checked_is_told_why(made, name, message):
    assert message in made[name].facts["refusal"]


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("counting", "buffer calls changes on each call"),
        ("normalising_in_place", "changes its input_0 in place"),
        ("denormal_weights", "weights hold denormal numbers"),
    ],
)
def test_a_habit_that_bears_on_timing_is_named(made, name, note):
    (given,) = made[name].fixture.notes
    assert note in given
    assert made["caching"].fixture.notes == []


def test_an_output_deep_in_a_container_is_named(made):
    wrong = reason(made["nested"], lambda outputs: outputs["output_2"].fill(1))
    assert wrong.startswith("its output.parts[1].extras.area errs by")


def test_a_mask_hides_neither_the_scores_nor_its_own_loss(made):
    def one_score(outputs):
        outputs["output_0"][:, 4] *= 1.01

    def no_mask(outputs):
        outputs["output_0"][2, 3] += 1e4

    assert "channel 4 of axis 1" in reason(made["masked"], one_score)
    assert "row 2" in reason(made["masked"], no_mask)


@pytest.mark.parametrize(("stand_in", "passes"), [(-3.4e38, True), (-1e9, False), (np.inf, False)])
def test_infinities_must_stand_in_the_same_places(made, stand_in, passes):
    def replace_infinities(outputs):
        np.nan_to_num(outputs["output_0"], copy=False, neginf=stand_in)

    assert (reason(made["infinite"], replace_infinities) is None) == passes


def test_tied_indices_may_come_in_any_order_but_must_be_the_tied_ones(made):
    def reverse_the_last(count):
        def change(outputs):
            indices = outputs["output_1"]
            assert (outputs["output_0"][:, -3:] == 0).all()
            indices[:, -count:] = indices[:, -count:][:, ::-1].copy()

        return change

    def repeat_one(outputs):
        outputs["output_1"][5, -1] = outputs["output_1"][5, -2]

    assert reason(made["tied_ranking"], reverse_the_last(3)) is None
    assert "no tie explains" in reason(made["tied_ranking"], reverse_the_last(24))
    assert "row 5" in reason(made["tied_ranking"], repeat_one)


def test_what_is_looked_up_by_tied_indices_is_checked_only_where_no_tie_decides(made):
    def swap(first, second):
        def change(outputs):
            outputs["output_0"][:, [first, second]] = outputs["output_0"][:, [second, first]]

        return change

    assert reason(made["tied_lookup"], swap(18, 19)) is None
    assert "its output[0]" in reason(made["tied_lookup"], swap(0, 1))


def test_boxes_may_come_in_any_order_but_keep_their_scores(made):
    def reverse(*names):
        return lambda outputs: outputs.update({name: outputs[name][::-1] for name in names})

    def lose_one(outputs):
        outputs.update({name: values[1:] for name, values in outputs.items()})

    assert reason(made["detections"], reverse("output_0", "output_1", "output_2")) is None
    assert reason(made["detections"], reverse("output_1"))
    assert "it gave no output.boxes of shape" in reason(made["detections"], lose_one)


def test_an_empty_output_must_be_empty(made):
    wrong = reason(made["with_empty"], lambda outputs: outputs.update(output_1=np.ones(1)))
    assert wrong == "it gave no output[1] of shape [0], but one of [1]"


def test_large_integers_are_compared_exactly(made):
    def off_by_one(outputs):
        outputs["output_0"][4, 0] += 1

    assert "differs in 1 of 216 values" in reason(made["large_integers"], off_by_one)


@pytest.mark.parametrize(
    ("name", "output"),
    [("small_mask", "output_0"), ("erasing", "output_0"), ("with_attribute", "output_1")],
)
def test_an_error_of_a_thousandth_in_ordinary_values_is_caught(made, name, output):
    def spoil(outputs):
        outputs[output][np.abs(outputs[output]) < 50] *= 1.001

    assert "errs by 1.0e-03" in reason(made[name], spoil)


def test_an_output_that_is_zero_but_for_rounding_must_stay_small(made):
    assert reason(made["centred"], lambda outputs: outputs["output_1"].fill(-3e-8)) is None
    assert "should be zero" in reason(
        made["centred"], lambda outputs: outputs["output_1"].fill(1e-3)
    )


def test_an_unsorted_top_k_may_come_in_any_order(made):
    def reverse(outputs):
        outputs.update({name: values[:, ::-1] for name, values in outputs.items()})

    assert reason(made["unsorted_ranking"], reverse) is None
    assert reason(made["integer_ranking"], reverse)
    assert made["integer_ranking"].fixture.comparators["output_1"] == "indices"


def test_rows_that_depend_on_each_other_only_now_and_then_get_their_true_reference(made):
    model = made["scaled_by_the_batch"]
    assert model.verdict(model.outputs()).reason is None


@pytest.mark.parametrize("name", ["branching", "listed_branch"])
def test_a_trace_that_keeps_one_branch_is_found_out(made, name):
    model = made[name]
    assert model.verdict(model.outputs("eager")).reason is None
    assert "branches on its input's values (odd_models.py, line" in (
        model.verdict(model.outputs("traced")).reason
    )


def test_a_row_without_a_float64_reference_still_counts(made):
    model = made["wide"]
    assert len(model.fixture.exact_rows) == 128
    row = min(set(range(1500, 3000)) - set(model.fixture.exact_rows))

    def spoil(outputs):
        outputs["output_0"][row] *= 1.004

    assert model.verdict(model.outputs()).reason is None
    assert f"not at the scale of each part; it is wrong in row {row}" in reason(model, spoil)


def test_engines_that_share_a_faulty_export_say_so_and_pytorch_gets_fresh_inputs(local):
    (local.cwd / "net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def forward(self, x):\n"
        "        y = super().forward(x.add_(1))\n"
        "        divisor = 9 if torch.compiler.is_exporting() else 7\n"
        "        return {'mean': y, 'spread': y.abs() / divisor}\n"
        "def make(batch): return Net(6, 6), torch.randn(batch, 6)\n"
    )
    frameworks = "pytorch:eager,ort:stock,ov:stock"
    done = local("run", "--model", "net.py:make", "--frameworks", frameworks, *SHORTEST)
    assert done.statuses == ["ok", "wrong_output", "wrong_output"]
    assert "its output.spread errs by 2.2e-01" in done.cells[1]["reason"]
    assert "openvino:stock gives the same wrong values" in done.cells[1]["reason"]
