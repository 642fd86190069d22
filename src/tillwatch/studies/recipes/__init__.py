"""Three published studies, each run on the user's events beside the default."""

from collections.abc import Callable

from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import Events
from tillwatch.learn.lessons import CannotRun
from tillwatch.model.secret import Secret
from tillwatch.progress import Progress, silent
from tillwatch.studies.comparison import Comparison
from tillwatch.studies.recipes import chargebacks, clicks, listings
from tillwatch.studies.recipes.blocklists import write_lists
from tillwatch.studies.recipes.study import Study

__all__ = ["RECIPES", "run", "write_lists"]

RECIPES: dict[str, tuple[str, Callable[[Study], None]]] = {
    "listings": ("The listings recipe: organised retail fraud", listings.follow),
    "chargebacks": ("The chargebacks recipe: Economic Efficiency", chargebacks.follow),
    "clicks": ("The clicks recipe: time-window counts", clicks.follow),
}


def run(
    name: str,
    events: Events,
    secret: Secret,
    progress: Progress = silent,
    budget: float | None = None,
) -> Comparison:
    """Once `budget` seconds have gone, the recipe begins none of its later parts."""
    title, follow = RECIPES[name]
    study = Study(Timeline(events, secret.key), progress, budget)
    try:
        follow(study)
    except CannotRun as reason:
        study.contest.skip(f"The {name} recipe", str(reason))
    progress("Judging", None)
    return study.contest.result(title, name, study.exhibits.made) | study.exports
