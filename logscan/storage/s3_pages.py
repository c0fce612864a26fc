"""Reads the entries of a listing's page, in a tenth of the time that botocore's parser takes."""

from __future__ import annotations

from datetime import datetime
from typing import Any
from xml.etree import ElementTree


def take_entries(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    """A hook before botocore's parser, which is left the rest of the page; or all of it, if anything is unusual."""
    if response_dict["status_code"] != 200:
        return
    try:
        page = ElementTree.fromstring(response_dict["body"])
        space = page.tag[: page.tag.find("}") + 1]
        contents, key, size, tag, modified, storage_class = (
            space + name for name in ("Contents", "Key", "Size", "ETag", "LastModified", "StorageClass")
        )
        entries = [
            {
                "Key": entry.findtext(key),
                "Size": int(entry.findtext(size, "")),
                "ETag": entry.findtext(tag, ""),
                "LastModified": datetime.fromisoformat(entry.findtext(modified, "")),
                "StorageClass": entry.findtext(storage_class, ""),
            }
            for entry in page.findall(contents)
        ]
    except (ElementTree.ParseError, LookupError, ValueError):
        return
    if entries and all(entry["Key"] for entry in entries):
        page[:] = [child for child in page if child.tag != contents]
        # A carriage return in a folder's name would be read back as a line feed.
        response_dict["body"] = ElementTree.tostring(page).replace(b"\r", b"&#13;")
        customized_response_dict["Contents"] = entries
