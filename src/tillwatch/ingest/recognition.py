"""Applying what is known of an export, or of any table's headers, to a sheet."""

from dataclasses import replace

import polars as pl

from tillwatch.ingest.exports import EXPORTS, Export, Report
from tillwatch.ingest.log import Log
from tillwatch.ingest.profiles import profiles
from tillwatch.ingest.reshaping import texts
from tillwatch.ingest.roles import EDITABLE, LATER, guess_roles
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.words import words
from tillwatch.spec import Spec

AFTER_PAYMENT = 'known only after payment; decides = "before shipping" uses it'
UNNEEDED = "not needed"
REASON = "reason"
STAFF_REASON = "staff's reason"
USEFUL_EXTRAS = ("ip", "email", "entity", "card", "reference", "label", "label_time")


def recognised(sheet: Sheet, spec: Spec, log: Log) -> Sheet:
    in_utc = frozenset(name for name in sheet.cells.columns if {"utc", "gmt"} & set(words(name)))
    sheet = _with_full_names(replace(sheet, in_utc=in_utc), spec)
    for export in EXPORTS.values():
        spelt = replace(sheet, aliases=_aliases(sheet, export), export=export.title)
        if len(_found(spelt, export.signature)) == len(export.signature.split(",")):
            return _as_export(spelt, export, spec, log)
    return sheet


def _found(sheet: Sheet, headers: str) -> list[str]:
    return [column for header in headers.split(",") if header and (column := sheet.find(header))]


def _aliases(sheet: Sheet, export: Export) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for group in export.spellings.split(","):
        if present := _found(sheet, group.replace("|", ",")):
            aliases |= dict.fromkeys(group.split("|"), present[0])
    return aliases


def _as_export(sheet: Sheet, export: Export, spec: Spec, log: Log) -> Sheet:
    if export.closed:
        log.note(f"Recognised {export.title} by the headers.")
    if export.reshape:
        sheet = export.reshape(sheet, log)
    roles = {c: role for role, headers in export.roles.items() for c in _found(sheet, headers)}
    left_out = {column: UNNEEDED for column, role in roles.items() if role == "ignore"}
    left_out |= dict.fromkeys(_found(sheet, export.later), LATER)
    left_out |= dict.fromkeys(_found(sheet, export.editable), EDITABLE)
    if (spec.decides or export.decides) == "before payment":
        left_out |= dict.fromkeys(_found(sheet, export.after_payment), AFTER_PAYMENT)
    else:
        roles |= dict.fromkeys(_found(sheet, export.after_payment), "category")
    left_out = sheet.left_out | left_out
    roles |= dict.fromkeys(left_out, "ignore")
    if export.closed and export.holds == "events":
        others = profiles(sheet, (name for name in sheet.cells.columns if name not in roles))
        holders = dict.fromkeys(["id", "time", "amount", "outcome"], "")
        for name, guess in guess_roles(others.values(), holders).items():
            roles[name] = guess.role if guess.role in USEFUL_EXTRAS else "ignore"
            if roles[name] == "ignore":
                left_out[name] = guess.why if guess.why in (LATER, EDITABLE) else UNNEEDED
    sheet = replace(
        sheet,
        roles=roles,
        left_out=left_out,
        forms={c: form for h, form in export.forms.items() for c in _found(sheet, h)} | sheet.forms,
        zones={
            c: z
            for h, by in export.zones.items()
            for c in _found(sheet, h)
            for z in _found(sheet, by)
        },
    )
    return replace(sheet, reports=tuple(_label_file(sheet, report) for report in export.reports))


def _label_file(sheet: Sheet, report: Report) -> Sheet:
    header = STAFF_REASON if report.by_staff else REASON
    reasons = report.reason(sheet).alias(header)
    keys = sheet.having("id") + sheet.having("reference")
    roles = dict.fromkeys(keys, "reference") | {header: "label"}
    roles |= dict.fromkeys(_found(sheet, report.time or ""), "label_time")
    others = [name for name in sheet.cells.columns if header_key(name) != header_key(header)]
    filed = replace(sheet, cells=sheet.cells[others].with_columns(reasons), roles=roles)
    return filed.keep(reasons.is_not_null()) if sheet.having("id") else filed


def _with_full_names(sheet: Sheet, spec: Spec) -> Sheet:
    """A first and a last name make one name, unless the spec puts them to use apart."""
    by_words = {words(header): header for header in sheet.cells.columns}
    used = {header_key(name) for name, role in spec.columns.items() if role != "ignore"}
    for said, first in by_words.items():
        for given, family in (("first name", "last name"), ("firstname", "lastname")):
            size = len(given.split())
            last = by_words.get((*said[:-size], *family.split()))
            whole = "_".join((*said[:-size], "name"))
            if list(said[-size:]) != given.split() or not last or sheet.find(whole):
                continue
            if used.isdisjoint({header_key(first), header_key(last)}):
                parts = [texts(sheet, first), texts(sheet, last)]
                name = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
                why = dict.fromkeys([first, last], f'part of "{whole}"')
                sheet = replace(
                    sheet.adding(name.alias(whole)),
                    left_out=sheet.left_out | why,
                    roles=sheet.roles | dict.fromkeys(why, "ignore") | {whole: "name"},
                )
    return sheet
