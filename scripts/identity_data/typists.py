"""Simulated people mashing a keyboard. Each habit yields the (row, column) of the keys it hits."""

import math
from collections.abc import Iterator
from itertools import count, islice
from random import Random

Keys = Iterator[tuple[float, float]]

# Rows from the digits down, and how common each layout is. The last one stands for ЙЦУКЕН and the
# other alphabets, whose letters reach further right; it types the detector's symbols for them.
QWERTY = ("1234567890-=", "qwertyuiop[]", "asdfghjkl;'", "zxcvbnm,./")
LAYOUTS = {
    QWERTY: 80,
    ("1234567890)=", "azertyuiop^$", "qsdfghjklmù", "wxcvbn,;:!"): 5,
    ("1234567890ß´", "qwertzuiopü+", "asdfghjklöä", "yxcvbnm,.-"): 5,
    ("1234567890-=", "йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю."): 10,
}
# How far each row is set off to the right, in keys.
STAGGER = (-0.5, 0.0, 0.25, 0.75)
# Where the fingers land, from the outermost: rows down, and keys towards the other hand.
HAND_SHAPES = {
    ((0, 0), (0, 1), (0, 2)): 8,
    ((0, 0), (0, 1), (1, 2)): 7,
    ((0, 0), (0, 1), (0, 2), (0, 3)): 3,
    ((0, 0), (0, 1), (1, 1.6), (1, 2.5)): 1,
    ((1, 0), (0, 0.8), (1, 2)): 2,
    ((1, 0), (0, 0.8), (0, 1.8), (1, 3)): 2,
    ((0, 0), (0, 1)): 2,
    ((0, 0), (1, 1)): 1,
}


def _height(random: Random) -> float:
    return random.choices((2.0, 1.6, 1.1, 2.5, 2.9), (50, 18, 12, 13, 7))[0]


def _hands(random: Random) -> list[list[float]]:
    """Where the two hands hover."""
    left = [_height(random), random.gauss(2.3, 1.0)]
    right = [left[0] if random.random() < 0.5 else _height(random), random.gauss(6.7, 1.0)]
    return random.sample([left, right], 2)


def drumming(random: Random) -> Keys:
    """All fingers of one or both hands, in short rolls: sdkfjhsdf, wefiuhwef."""
    hands = _hands(random)[: random.choice((1, 2, 2, 2))]
    drift, wobble = random.choice((0, 0.1, 0.3)), random.uniform(0.1, 0.45)
    switch, habit = random.uniform(0.2, 0.8), random.uniform(0.5, 0.95)
    fingers = [random.choice((3, 3, 4)) for _ in hands]
    # The middle fingers are longer, and may rest a row higher.
    arch = [[-random.choice((0, 0, 0.5, 0.9)) * (0 < f < n - 1) for f in range(n)] for n in fingers]
    rolls = [random.choice((1, 1, -1)), random.choice((1, -1, -1))]
    at = [random.randrange(n) for n in fingers]
    hand = 0
    while True:
        row, column = hands[hand]
        offset = at[hand] - (fingers[hand] - 1) / 2
        yield random.gauss(row + arch[hand][at[hand]], wobble), random.gauss(column + offset, 0.2)
        step = rolls[hand] if random.random() < habit else random.choice((-1, 1, 2))
        at[hand] = (at[hand] + step) % fingers[hand]
        hands[hand] = [random.gauss(row, drift), random.gauss(column, drift)]
        if random.random() < switch:
            hand = (hand + 1) % len(hands)


def rolling(random: Random) -> Keys:
    """Each hand drops its fingers almost at once, on keys that fit its shape: wefiuh, asdopk."""
    chords = []
    for inwards, columns in (
        (1, (0, 0, 0, 1, 1, 1, 2, 2, 3, 4)),
        (-1, (9, 9, 8, 8, 8, 8, 7, 7, 6, 5)),
    ):
        row, column = random.choice((1, 1, 2, 2, 2)), random.choice(columns)
        shape = random.choices(list(HAND_SHAPES), list(HAND_SHAPES.values()))[0]
        chord = [(row + down, column + STAGGER[row] + inwards * along) for down, along in shape]
        chords.append(chord if random.random() < 0.6 else chord[::-1])
    chords = random.sample(chords, random.choice((1, 2, 2, 2, 2)))
    jumble, wobble = random.uniform(0.1, 0.9), random.uniform(0.1, 0.35)
    while True:
        for chord in chords:
            order = sorted(range(len(chord)), key=lambda finger: random.gauss(finger, jumble))
            for row, column in (chord[finger] for finger in order if random.random() > 0.12):
                yield random.gauss(row, wobble), random.gauss(column, wobble)


def pecking(random: Random) -> Keys:
    """Two thumbs on a phone, or two fingers, in turn: hshsjdjd, fhfugjf."""
    hands = _hands(random)
    if random.random() < 0.4:
        hands = [[row, (column + 4.8) / 2] for row, column in hands]
    spread, switch = random.uniform(0.25, 1.0), random.uniform(0.65, 1.0)
    drift, hand = random.choice((0.05, 0.2, 0.4)), 0
    while True:
        row, column = hands[hand]
        yield random.gauss(row, spread * 0.7), random.gauss(column, spread)
        hands[hand] = [random.gauss(row, drift * 0.7), random.gauss(column, drift)]
        hand ^= random.random() < switch


def rubbing(random: Random) -> Keys:
    """A few fingers in one patch of keys: hjbhjbj, gfhgfg, tyugyu."""
    home = (random.gauss(2, 0.5), random.choice((random.gauss(5.3, 1.3), random.uniform(1, 8))))
    row, column = home
    pull, reach = random.uniform(0.2, 0.9), random.uniform(0.8, 1.6)
    rise = random.uniform(0.3, 0.8)
    while True:
        yield row, column
        row += pull * (home[0] - row) + random.gauss(0, rise)
        column += pull * (home[1] - column) + random.choice((-1, 1)) * random.gauss(reach, 0.4)


def sweeping(random: Random) -> Keys:
    """A hand dragged along the rows, there and perhaps back: asdfghj, rtfgyhuj."""
    row, way = random.choice((1, 2, 2, 3, 1.5, 1.5, 2.5)), random.choice((1, 1, -1))
    column = random.choice((0, random.uniform(0, 6))) + STAGGER[int(row)]
    column = column if way > 0 else 9 - column
    pace, turn = (1.0 if row % 1 == 0 else 0.6), random.choice((0, 0.1, 0.25))
    wobble = random.choice((0, 0.2, 0.45))
    while True:
        yield random.gauss(row, wobble + row % 1 / 2), random.gauss(column, wobble)
        if not 0 <= column + way * pace <= 9.3 and random.random() < 0.5:
            row, column = row % 3 + 1, (0.3 if way > 0 else 8.3) - way * pace
        elif random.random() < turn or not 0 <= column + way * pace <= 9.3:
            way = -way
        column += way * pace


def holding(random: Random) -> Keys:
    """Keys held down or struck again and again: aaaaaa, jjjjkkkk."""
    stay = random.choice((0.5, 0.75, 0.9, 1.0))
    for key in random.choice((rubbing, pecking, scattering))(random):
        yield key
        while random.random() < stay:
            yield key


def looping(random: Random) -> Keys:
    """One small figure, over and over, with slips: asdasdasd, jkjkjk."""
    source = random.choice((drumming, pecking, rubbing, rubbing, sweeping))(random)
    figure, slips = list(islice(source, random.choice((2, 2, 3, 3, 3, 4)))), random.uniform(0, 0.25)
    for at in count():
        if random.random() > slips:
            yield figure[at % len(figure)]
        elif random.random() < 0.5:
            yield next(source)


def scattering(random: Random) -> Keys:
    """Anywhere, or a program's random letters: oegvoqcs."""
    central = random.random() < 0.6
    while True:
        if central:
            yield random.gauss(2, 0.75), random.gauss(4.8, 2.0)
        else:
            row = random.choices((1, 2, 3), (10, 9, 7))[0]
            yield row, random.randrange((0, 10, 9, 7)[row]) + STAGGER[row]


HABITS = {
    drumming: 18,
    rolling: 22,
    pecking: 17,
    rubbing: 13,
    sweeping: 7,
    holding: 6,
    looping: 11,
    scattering: 7,
}


def mash(random: Random) -> str:
    """One burst, most often 5 to 15 keys long."""
    layout = random.choices(list(LAYOUTS), list(LAYOUTS.values()))[0]
    length = min(60, max(1, round(random.lognormvariate(math.log(8), 0.7))))
    # Most people keep off the digits.
    top = 0 if random.random() < 0.1 else 1
    typed = []
    while len(typed) < length:
        habit = random.choices(list(HABITS), list(HABITS.values()))[0]
        keys = length - len(typed) if random.random() < 0.8 else random.randint(3, 8)
        for height, across in islice(habit(random), keys):
            row = min(3, max(top, round(height)))
            typed.append(
                layout[row][min(len(layout[row]) - 1, max(0, round(across - STAGGER[row])))]
            )
    return "".join(typed)
