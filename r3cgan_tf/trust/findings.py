"""What a survey finds of single training images. Classes are given by their numbers."""

from collections.abc import Sequence
from typing import NamedTuple

from r3cgan_tf.data import words

STRAY = -1  # as a class: none of them


class Doubt(NamedTuple):
    row: int
    label: int
    suggested: int
    doubt: float  # the chance that the label is wrong


class Confusion(NamedTuple):
    row: int
    one: int  # its label, if it has one
    other: int


class Pick(NamedTuple):
    row: int
    suggested: int | None = None
    confidence: float | None = None


def named(number: int, classes: Sequence[str]) -> str:
    return words.STRAY if number == STRAY else classes[number]


def worth_a_look(doubts: Sequence[Doubt]) -> list[Doubt]:
    return [each for each in doubts if each.suggested != each.label and each.doubt >= 0.25]
