"""From findings to incidents, each of which is pushed once."""

import html
from typing import Any

import msgspec
from sqlalchemy import Connection

from tillwatch.ingest.times import DAY
from tillwatch.monitor.findings import Finding, Health
from tillwatch.monitor.health import SETTING
from tillwatch.store import alerts, settings
from tillwatch.store.database import Database
from tillwatch.webhooks import outbox

# A finding near its limit comes and goes, so an incident is over only after this long without it.
QUIET = DAY
IN_FILES = "files: "  # before the subject, so that a check of the store does not end the incident


def record(database: Database, health: Health, of_files: bool = False) -> list[Finding]:
    """Gives the findings that opened an incident."""
    with database.exclusive() as connection:
        if not of_files:
            settings.write(connection, SETTING, msgspec.to_builtins(health))
        return _reconciled(connection, health, of_files)


def _reconciled(connection: Connection, health: Health, of_files: bool) -> list[Finding]:
    found = {(one.kind, IN_FILES * of_files + one.subject): one for one in health.alerts}
    for alert in alerts.unresolved(connection):
        if finding := found.pop((alert.kind, alert.subject), None):
            alerts.change(connection, alert, text=finding.text, seen=health.checked)
        elif (
            alert.subject.startswith(IN_FILES) == of_files and health.checked - alert.seen >= QUIET
        ):
            alerts.change(connection, alert, resolved=health.checked)
    for (kind, subject), finding in found.items():
        alerts.add(connection, kind, subject, finding.text, health.checked)
        outbox.put(connection, "alerts", _message(health, finding))
    return list(found.values())


def _message(health: Health, finding: Finding) -> dict[str, Any]:
    """Slack reads `text`, where <, > and & would be links and mentions."""
    text = html.escape(f"tillwatch: {finding.text}", quote=False)
    return {"text": text, "mrkdwn": False, "kind": finding.kind, "model": health.model}
