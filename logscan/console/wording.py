"""Puts the engine's hints, which speak of the command's flags, in the words of the page.

A hint is plain text by the time that it arrives, from a worker or from a job's stored state. Since it may hold a piece
of a statement or a log, only whole phrases are replaced, and none inside quotes. tests/console/test_wording.py fails if
a phrase leaves the source, or if a flag is left without one.
"""

from __future__ import annotations

import re

PHRASES = {
    # What the page has a control for.
    "use --dialect athena.": "choose the dialect Athena.",
    "add --dialect splunk.": "choose the dialect Splunk.",
    "leave out --dialect splunk.": "choose the dialect SQL and SPL.",
    "--by-time does not merge": "Oldest first does not merge",
    "--no-index ignores it.": "Force scan mode ignores it.",
    "Give --from too.": "Give a start too.",
    "Use --from and --to.": "Choose the time range instead.",
    "Give one with --from, or start= in Python.": "Choose one other than all time.",
    "`logscan fields` lists those that there are.": "The list of fields has those that there are.",
    "`logscan fields` lists the source's fields.": "The list of fields has the source's.",
    "`logscan fields` lists its fields, and `logscan store list` the other tables.": "The other stores are tables too.",
    "give the query to `logscan explain`.": "open the Inspector.",
    "--follow cannot run ": "Live follow cannot run ",
    "--follow has no end, so it takes no --to or latest=.": "Live follow has no end, so it takes no latest=.",
    "To end it after some rows, use --lines.": "To end it after some rows, add a limit.",
    "--follow then reads": "Live follow then reads",
    "ingest, jobs and --follow do not.": "ingest, jobs and live follow do not.",
    "For more, use --tail or --from.": "A search has them all.",
    # What it lacks.
    " --poll changes that.": "",
    "has no --param, so it was taken as text. Add --param ": "was taken as text: the page has no parameters. Replace ",
    "=VALUE, or put it in double quotes.": " with a value, or put it in double quotes.",
    " As a parameter it needs --param ": " The page has no parameters, so replace ",
    "=VALUE. To search for it": " with its value. To search for it",
    " Give it with --param ": " The page has no parameters, so replace ",
    "=VALUE, or quote it as text.": " with a value, or quote it as text.",
    "A lookup is a store, or a CSV file inside the folder that --lookups names.": "A lookup here is one of the stores.",
    # What whoever runs the server can set.
    "--time-field and --time-format can say": "The store's time field and time format can say",
    "Name it with --time-field.": "Make it the store's time field.",
    "add the store with --time-field to": "give the store a time field to",
    "give --time-format for the part before it, and --tz for the zone.": (
        "give the store a time format for the part before it, and a time zone."
    ),
    "give its region as --tz. If not, give --time-format for": (
        "make its region the store's time zone. If not, give the store a time format for"
    ),
    "give --tz a region that uses ": "give the store the time zone of a region that uses ",
    ", as in --tz ": ", such as ",
    "Say --encoding utf-16-le or utf-16-be": "Give the store the encoding utf-16-le or utf-16-be",
    "A greater --slack reads it.": "A greater slack for the store reads it.",
    " --slack changes that.": " The store's slack changes that.",
    "by --exclude": "by the store's patterns to exclude",
    "`index build --location` shares an index.": "An index can be built at a shared location.",
    "Give the --location that `index build` was given.": "Give the store the location at which its index was built.",
    "Choose one list for all with --prices.": "Give the stores one list of prices.",
    "say --in-region.": "mark the store as in region.",
    ", and --max-scan is ": ", and the server's scan limit is ",
    "or raise the limit.": "or have the limit raised.",
    "the --max-scan limit": "the server's scan limit",
    "the --max-cost limit": "the server's cost limit",
    "--max-cost is in ": "The server's cost limit is in ",
    "raise --max-cost (max_cost in Python).": "have the server's cost limit raised.",
    "or raise --timeout.": "or have the server's time limit raised.",
    "Check --endpoint-url or ": "Check the store's endpoint, or the server's ",
    "Check --profile or ": "Check the store's profile or the server's ",
    "choose a --profile": "give the store a profile",
    "may need --no-sign-request or --requester-pays.": "may need a store with unsigned requests, or requester pays.",
    "use --no-sign-request for": "have it make unsigned requests for",
    'Add --addressing-style virtual, or in a job or in Python addressing_style = "virtual".': (
        "Give the store the addressing style virtual."
    ),
}
_QUOTED = r"""(?<!\w)(?P<quote>['"]).{0,1000}?(?P=quote)(?!\w)"""
_PHRASE_OR_QUOTED = re.compile("|".join([*map(re.escape, PHRASES), _QUOTED]), re.DOTALL)


def in_page_words(message: str) -> str:
    return _PHRASE_OR_QUOTED.sub(lambda found: PHRASES.get(found[0], found[0]), message)
