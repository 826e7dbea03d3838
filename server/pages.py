"""Serves the browser pages, which the package's build makes from `web/`."""

from pathlib import Path

from aiohttp import web

STATIC_DIR = Path(__file__).parent / "static"

CONTENT_SECURITY_POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "connect-src 'self'",
        # GraphiQL's editor writes style elements as it runs, and its stylesheet embeds fonts and icons.
        "style-src 'self' 'unsafe-inline'",
        "font-src 'self' data:",
        "img-src 'self' data:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
    ]
)
# Assets carry them too, since a web worker obeys the policy on its own script and not the page's.
SECURITY_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
PAGE_HEADERS = {**SECURITY_HEADERS, "Cache-Control": "no-cache"}
# An asset's name holds a hash of its content.
ASSET_HEADERS = {**SECURITY_HEADERS, "Cache-Control": "public, max-age=31536000, immutable"}


def add_pages(app: web.Application) -> None:
    assets = {path.name: path for path in STATIC_DIR.glob("assets/*")}

    async def asset(request: web.Request) -> web.FileResponse:
        path = assets.get(request.match_info["name"])
        if path is None:
            raise web.HTTPNotFound
        return web.FileResponse(path, headers=ASSET_HEADERS)

    app.router.add_get("/graphiql", _graphiql)
    app.router.add_get("/assets/{name}", asset)


async def _graphiql(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC_DIR / "graphiql.html", headers=PAGE_HEADERS)
