"""Turning the labels of a user's samples into a model's class numbers."""

from collections.abc import Collection, Mapping
from typing import TypedDict


class Numbering(TypedDict):
    """One way to read the labels."""

    # Each sample's class.
    numbers: list[int]
    # The fewest and the most classes that a model may have for this reading to hold.
    fewest: int
    most: int | None


def _plain(name: str) -> str:
    return name.replace("_", " ").strip().casefold()


def _by_name(class_names: Mapping[int, str]) -> dict[str, int]:
    """Each class by its name. ImageNet's names are lists of synonyms, and any of them will do."""
    classes: dict[str, set[int]] = {}
    for number, name in class_names.items():
        for synonym in (name, *name.split(",")):
            classes.setdefault(_plain(synonym), set()).add(number)
    return {name: numbers.pop() for name, numbers in classes.items() if len(numbers) == 1}


def numberings(
    labels: list[str], every_label: Collection[str], class_names: Mapping[int, str]
) -> list[Numbering]:
    """The ways to read the chosen samples' `labels`, best first.

    They are class numbers, or the model's `class_names`, or else numbered in sorted order, as
    torchvision numbers class folders. `every_label` includes those of samples that were not chosen.
    """
    distinct, found = sorted(set(every_label)), []
    if not distinct or not all(distinct):
        return []
    if all(label.isdecimal() and len(label) < 10 for label in distinct):
        numbers = [int(label) for label in labels]
        found.append(Numbering(numbers=numbers, fewest=max(map(int, distinct)) + 1, most=None))
    known = _by_name(class_names)
    if all(_plain(label) in known for label in distinct):
        numbers, count = [known[_plain(label)] for label in labels], len(class_names)
        found.append(Numbering(numbers=numbers, fewest=count, most=count))
    places = {label: place for place, label in enumerate(distinct)}
    numbers = [places[label] for label in labels]
    return [*found, Numbering(numbers=numbers, fewest=len(places), most=len(places))]


def truth(readings: list[Numbering], classes: int) -> list[int] | None:
    """Each sample's true class, or None if the labels do not suit a model of that many classes."""
    for reading in readings:
        if reading["fewest"] <= classes <= (reading["most"] or classes):
            return reading["numbers"]
    return None
