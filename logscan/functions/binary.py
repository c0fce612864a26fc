"""Bytes and hashes"""

from __future__ import annotations

from logscan.functions.table import declarer
from logscan.plan.properties import Property

define = declarer(__name__)

_UNPADDED = "rtrim($0, '=')"
_PADDING = f"repeat('=', 3 - (length({_UNPADDED}) + 3) % 4)"
_IS_NOT_BASE64 = "NOT regexp_full_match($0, '({digit}{{4}})*({digit}{{2}}(==)?|{digit}{{3}}=?)?')".format

define("to_utf8", "The text's bytes.").sql("varchar -> varbinary", "encode($0)")
define("from_utf8", "Bytes as text, with U+FFFD for what is not UTF-8.").sql("varbinary -> varchar", "logscan_utf8($0)")
for _name in ("md5", "sha1", "sha256"):
    (
        define(_name, f"The {_name.upper()} digest of bytes, or of a text's.")
        .sql("varbinary -> varbinary", f"unhex({_name}($0))", properties=Property.ONE_WAY)
        .sql("varchar -> varbinary", f"unhex({_name}($0))", properties=Property.ONE_WAY)
    )
for _name, _word in (("sha512", "SHA512"), ("xxhash64", "64-bit xxHash")):
    (
        define(_name, f"The {_word} digest of bytes, or of a text's.")
        .sql("varbinary -> varbinary", f"unhex(logscan_{_name}($0))", properties=Property.ONE_WAY)
        .sql("varchar -> varbinary", f"unhex(logscan_{_name}(encode($0)))", properties=Property.ONE_WAY)
    )
define("from_big_endian_64", "Eight bytes as a signed integer.").sql(
    "varbinary -> bigint",
    "CAST(CAST($0 AS BIT) AS BIGINT)",
    fails_if="octet_length($0) <> 8",
    message="'from_big_endian_64 needs eight bytes.'",
)
define("to_hex", "Bytes in upper-case hexadecimal.").sql("varbinary -> varchar", "hex($0)")
define("from_hex", "Hexadecimal as bytes.").sql(
    "varchar -> varbinary",
    "unhex($0)",
    fails_if="NOT regexp_full_match($0, '([0-9a-fA-F]{2})*')",
    message="'Cannot read ''' || left($0, 200) || ''' as hexadecimal.'",
)
define("to_base64", "Bytes in Base64.").sql("varbinary -> varchar", "to_base64($0)")
define("from_base64", "Base64, padded or not, as bytes.").sql(
    "varchar -> varbinary",
    f"from_base64({_UNPADDED} || {_PADDING})",
    fails_if=_IS_NOT_BASE64(digit="[A-Za-z0-9+/]"),
    message="'Cannot read ''' || left($0, 200) || ''' as Base64.'",
)
define("to_base64url", "Bytes in Base64, with the alphabet for URLs.").sql(
    "varbinary -> varchar", "translate(to_base64($0), '+/', '-_')"
)
define("from_base64url", "Base64 with the alphabet for URLs, padded or not, as bytes.").sql(
    "varchar -> varbinary",
    f"from_base64(translate({_UNPADDED}, '-_', '+/') || {_PADDING})",
    fails_if=_IS_NOT_BASE64(digit="[A-Za-z0-9_-]"),
    message="'Cannot read ''' || left($0, 200) || ''' as Base64 for URLs.'",
)
