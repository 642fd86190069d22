import json
from datetime import timedelta

import polars as pl
import pytest

from tillwatch.live.service import event_request

LABELS = ("chargeback", "chargeback_at")


@pytest.fixture(scope="session")
def trade():
    def trade(service, events):
        """Send orders week by week, with the disputes of those that were not declined."""
        declined, time = set(), pl.col("created_at")
        start, end = events["created_at"].min(), events["created_at"].max()
        for week in range((end - start).days // 7 + 1):
            span = (start + timedelta(weeks=week), start + timedelta(weeks=week + 1), "left")
            orders = json.loads(events.filter(time.is_between(*span)).drop(LABELS).write_json())
            answers = service.handle([event_request(order) for order in orders])
            declined |= {answer.id for answer in answers if answer.decision == "decline"}
            due = events.filter(pl.col("chargeback_at").is_between(*span))
            service.handle(
                [
                    lambda reader, id=id: reader.label(id, "fraud")
                    for id in due["order_id"].cast(pl.String)
                    if id not in declined
                ]
            )
        return declined

    return trade
