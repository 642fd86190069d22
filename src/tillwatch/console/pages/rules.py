"""Rules: writing one, trying it on stored events, running it in shadow and turning it on."""

import hashlib
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from tillwatch.console import changes
from tillwatch.console.backtest import GROUPS, Backtest, backtest
from tillwatch.console.visits import Visit, sentence, status_of
from tillwatch.errors import InputError
from tillwatch.ingest.times import DAY
from tillwatch.live import ConflictError, NotFoundError
from tillwatch.policy.costs import DECISIONS
from tillwatch.policy.vocabulary import SCORE, Vocabulary
from tillwatch.spec import Rule
from tillwatch.store import links, settings, totals

DAYS, MATCHES_SHOWN = 30, 20
SIZES = (10_000, 100_000, 1_000_000)
# A slip in a condition can turn the whole shop away, so so wide a rule needs a second word.
SAMPLE, WIDEST_UNASKED, FEWEST_TO_ASK = 2000, 0.1, 10


def show_all(visit: Visit) -> Response:
    rules = visit.console.service.model.book.rules
    rules = tuple(sorted(rules, key=lambda rule: (rule.action == "off", not rule.shadow)))
    return visit.page("rules.html", rules=rules, figures=_figures(visit, rules), days=DAYS)


def show(visit: Visit) -> Response:
    if not (name := visit.text("name")):
        return _editor(visit, Rule("", ""), "")
    if (rule := _named(visit, name)) is None:
        raise NotFoundError("there is no rule with this name.")
    return _editor(visit, rule, _mark(rule))


def submit(visit: Visit) -> Response:
    """After a mistake, the form comes back as it was typed."""
    action: Any = visit.text("action")
    rule = Rule(
        visit.text("name").strip(), visit.text("when").replace("\r\n", "\n").strip(), action
    )
    was, wish = visit.text("was"), visit.text("do")
    try:
        if action not in DECISIONS or not rule.when:
            raise InputError("a rule needs a condition and an action.")
        if wish == "backtest":
            most = visit.number("events")
            tried = _tried(visit, rule, most if most and most in SIZES else SIZES[0])
            return _editor(visit, rule, was, backtest=tried)
        if (
            wish == "on"
            and not visit.text("sure")
            and _is_wide(tried := _tried(visit, rule, SAMPLE))
        ):
            return _editor(visit, rule, was, backtest=tried, is_wide=True)
        return _change(visit, rule, was, wish)
    except InputError as error:
        if isinstance(error, ConflictError) and was:
            was = _mark(_named(visit, rule.name))
        return _editor(visit, rule, was, status=status_of(error), error=sentence(error))


def _change(visit: Visit, rule: Rule, was: str, wish: str) -> Response:
    service, wishes = visit.console.service, {"on": "on", "shadow": "in shadow", "off": "off"}
    with visit.console.editing:
        if _mark(held := _named(visit, rule.name)) != was:
            raise ConflictError(_overtaken(held, was))
        if wish == "delete":
            changes.delete_rule(service, visit.who, rule.name)
            is_back = _named(visit, rule.name) is not None
            return visit.go("/rules", "The model's own rule is back." if is_back else "Deleted.")
        if wish not in wishes:
            raise InputError("a rule is on, off or in shadow.")
        rule = replace(rule, action="off") if wish == "off" else replace(rule, shadow=wish != "on")
        changes.save_rule(service, visit.who, rule)
    return visit.go(f"/rule?{urlencode({'name': rule.name})}", f"The rule is {wishes[wish]}.")


def _editor(visit: Visit, rule: Rule, was: str, status: int = 200, **values: Any) -> Response:
    reading, held = visit.console.reading, _named(visit, rule.name) if was else None
    plan = reading.model.plan
    with visit.store() as connection:
        numbers = links.newest(connection, links.of_rule(rule.name), MATCHES_SHOWN) if held else []
        matches = reading.events(connection, numbers)
        saved = [one["name"] for one in settings.read(connection, "rules") or []]
    fields = Vocabulary(plan).fields
    return visit.page(
        "rule.html",
        status,
        **{"backtest": None, "is_wide": False} | values,
        rule=rule,
        held=held,
        was=was,
        is_saved=held and held.name in saved,
        figures=held and _figures(visit, (held,))[held.name],
        days=DAYS,
        matches=matches,
        names=[SCORE, *fields, *plan.names],
        texts=[name for name, field in fields.items() if not field.sample.dtype.is_numeric()],
        sizes=SIZES,
        groups=GROUPS,
    )


def _tried(visit: Visit, rule: Rule, most: int) -> Backtest:
    console = visit.console
    if not console.backtesting.acquire(timeout=5):
        raise InputError("another backtest is running. Try again when it has finished.")
    try:
        with visit.store() as connection:
            named = replace(rule, name=rule.name or "new rule")
            return backtest(connection, console.service.model, named, most)
    finally:
        console.backtesting.release()


def _is_wide(tried: Backtest) -> bool:
    return tried.total("changed") >= max(WIDEST_UNASKED * tried.events, FEWEST_TO_ASK)


def _figures(visit: Visit, rules: tuple[Rule, ...]) -> dict[str, totals.Figures]:
    with visit.store() as connection:
        since = (totals.newest(connection) or 0) - DAYS * DAY
        return totals.of_rules(connection, [rule.name for rule in rules], since)


def _named(visit: Visit, name: str) -> Rule | None:
    return next((r for r in visit.console.service.model.book.rules if r.name == name), None)


def _mark(rule: Rule | None) -> str:
    """Tells whether a rule is still the one that a form showed."""
    return hashlib.sha256(repr(rule).encode()).hexdigest()[:16] if rule else ""


def _overtaken(held: Rule | None, was: str) -> str:
    if not was:
        return "another rule has this name. Choose a new one."
    now = f"changed it to: {held.action} when {held.when}" if held else "deleted it"
    return f"while you edited this rule, someone {now}. Send yours again to replace that."
