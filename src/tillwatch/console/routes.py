"""Every address of the console."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tillwatch.console.pages import (
    account,
    audit,
    event,
    lists,
    models,
    overview,
    queue,
    rules,
    search,
)
from tillwatch.console.rendering import static_files
from tillwatch.console.site import Console
from tillwatch.console.visits import HEADERS, ROOT, Endpoint, Page, Visit
from tillwatch.live import NotFoundError


def _missing(visit: Visit) -> Response:
    raise NotFoundError("there is no such page.")


PAGES = (
    Page("GET", "/login", account.login_form, "anyone"),
    Page("POST", "/login", account.log_in, "anyone"),
    Page("POST", "/logout", account.log_out, "users"),
    Page("GET", "/account", account.show),
    Page("POST", "/account", account.change_password, "users"),
    Page("GET", "/queue", queue.show),
    Page("GET", "/queue/next", queue.next_review),
    Page("GET", "/queue.csv", queue.export),
    Page("GET", "/events", search.newest),
    Page("GET", "/events.csv", search.export_newest),
    Page("GET", "/events/{event}", event.show),
    Page("POST", "/events/{event}/verdict", event.judge),
    Page("POST", "/events/{event}/ring", event.close_ring),
    Page("POST", "/search", search.find, "users"),
    Page("GET", "/keys/{key}/{hash}", search.show_key),
    Page("GET", "/keys/{key}/{hash}/events.csv", search.export_key),
    Page("GET", "/lists", lists.show),
    Page("POST", "/lists/add", lists.add),
    Page("POST", "/lists/key", lists.add_key),
    Page("POST", "/lists/remove", lists.remove),
    Page("GET", "/rules", rules.show_all),
    Page("GET", "/rule", rules.show),
    Page("POST", "/rule", rules.submit),
    Page("GET", "/overview", overview.show),
    Page("POST", "/webhooks/again", overview.send_again),
    Page("GET", "/models", models.show),
    Page("POST", "/models/{action}", models.act),
    Page("GET", "/audit", audit.show),
    Page("GET", "/audit.csv", audit.export),
    Page("GET", "/{rest:path}", _missing),
)


def routes(console: Console) -> list[Route]:
    return [
        *(Route(path, _home) for path in ("/", ROOT, f"{ROOT}/")),
        Route(f"{ROOT}/static/{{name}}", _static),
        *(Route(ROOT + p.path, Endpoint(p, console), methods=[p.method]) for p in PAGES),
    ]


async def _home(request: Request) -> Response:
    return RedirectResponse(f"{ROOT}/queue", 303)


async def _static(request: Request) -> Response:
    if (file := static_files().get(request.path_params["name"])) is None:
        return Response(status_code=404)
    # Pages name each edition of these files, so none is ever stale.
    return Response(file[0], 200, HEADERS | {"cache-control": "max-age=31536000"}, file[1])
