"""The requests of the console's page."""

import contextlib
import http.client
import json


@contextlib.contextmanager
def lines_of(url, name, **parameters):
    """The lines of a reply, as they come. Leaving hangs up."""
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("POST", f"/api/{name}", json.dumps({"store": "log", **parameters}))
        with connection.getresponse() as response:
            yield map(json.loads, response)


def answer(url, name, **parameters):
    with lines_of(url, name, **parameters) as lines:
        return list(lines)[-1]
