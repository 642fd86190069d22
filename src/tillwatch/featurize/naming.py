"""Reading a feature from its name: any key, measure and window, in the catalogue or not."""

import re
from collections.abc import Iterator

from tillwatch.errors import InputError
from tillwatch.featurize.event_signals import values_of
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.plan import Feature
from tillwatch.spec import Spec, duration, microseconds
from tillwatch.spec.durations import PART
from tillwatch.windows import Timing
from tillwatch.windows.labels import FAILURES, LABELS

WINDOWED = ("count", "share", *FAILURES, *LABELS)
OF_A_VALUE = ("sum", "mean", "spread", "ratio", "zscore", "trend")
SINCE = ("since_last", "since_first", "since_fraud", "since_good", "of_fraud")
WINDOW = re.compile(rf"_((?:{PART})+)$")
LONGEST_KEY = 4


class Naming:
    def __init__(self, spec: Spec, timing: Timing) -> None:
        self._keys, self._values, self._timing = keys_of(spec), values_of(spec), timing

    def feature(self, name: str) -> Feature | None:
        timing, window = self._timing, found[1] if (found := WINDOW.search(name)) else ""
        measures = self._measures(bool(window))
        for key, rest in self._keyed(name[: found.start()] if found else name):
            if rest not in measures:
                continue
            kind, of = measures[rest]
            longest = timing.horizon - timing.delay * (kind in LABELS)
            if window and not 0 < microseconds(window) <= longest:
                raise InputError(
                    f"the window of {name} must be above zero and at most {duration(longest)}."
                )
            against = duration(timing.memory) if kind == "trend" else ""
            return Feature(name, kind, key, window, of, against)
        return None

    def like(self, name: str) -> list[str]:
        """Names that a misspelt one may have meant."""
        window = found[0] if (found := WINDOW.search(name)) else "_1h"
        measures = [*self._measures(False), *(m + window for m in self._measures(True))]
        keys = [key for key in self._keys if key[:1] == name[:1]][:20]
        return [f"{key}_{measure}" for key in ("all", *keys) for measure in measures[:300]]

    def _keyed(self, name: str, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each way to read the start of a name as a key, with what is left."""
        if key or name.startswith("all_"):
            yield key, name if key else name.removeprefix("all_")
        for part in self._keys:
            if name.startswith(f"{part}_") and part not in key and len(key) < LONGEST_KEY:
                yield from self._keyed(name.removeprefix(f"{part}_"), (*key, part))

    def _measures(self, windowed: bool) -> dict[str, tuple[str, str]]:
        if windowed:
            pairs = [(kind, "") for kind in WINDOWED] + [("distinct", key) for key in self._keys]
            pairs += [(kind, value) for kind in OF_A_VALUE for value in self._values]
        else:
            pairs = [(f"seconds_{kind}", "") for kind in SINCE]
            pairs += [("last_fraud", value) for value in self._values]
        return {f"{kind}_{of}" if of else kind: (kind, of) for kind, of in pairs}
