import pytest

from checks.targets import judge, outcome


@pytest.mark.parametrize(
    ("interval", "target", "expected"),
    [
        ((0.96, 1.10), {"least": 0.97}, "met"),
        ((0.90, 1.12), {"least": 0.97}, "inconclusive"),
        ((0.955, 0.965), {"least": 0.97}, "MISSED"),
        ((0.96, 1.10), {"least": 0.99}, "inconclusive"),
        ((0.969, 1.013), {"least": 0.99, "most": 1.01}, "inconclusive"),
        ((0.5, 0.69), {"most": 0.7}, "met"),
        ((0.71, 0.9), {"most": 0.7}, "MISSED"),
    ],
)
def test_a_target_is_met_only_if_its_interval_shows_that(interval, target, expected):
    assert outcome(interval, **target) == expected


def test_a_wide_interval_around_the_target_is_no_success(capsys):
    assert not judge("a over b", [0.8, 1.2, 0.9, 1.1], [1] * 4, least=0.97)
    assert capsys.readouterr().out.endswith(">= 0.97: inconclusive\n")
