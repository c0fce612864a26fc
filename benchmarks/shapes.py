"""Two more shapes of seeded logs, so that no one layout decides a benchmark: a service's lines, and CloudTrail."""

from __future__ import annotations

import gzip
import json
import random
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import data
from logscan.scanner.codecs import zstd

Event = dict[str, Any]

ORDERS_A_GIGABYTE = 1_980_000
TRAIL_OBJECTS_A_GIGABYTE = 20_800
TRAIL_REGIONS = ("us-east-1", "eu-west-1", "ap-south-1", "us-west-2")
RARE_MESSAGE = "ledger checksum mismatch"
RARE_COUPON = "WINTER-7731"
RARE_ACTION = "StopLogging"
RARE_ADDRESS = "203.0.113.77"

_MESSAGES = (
    "order accepted for {n} items",
    "payment authorised after {n} ms",
    "upstream timeout after {n} ms, will retry",
    "cache miss for basket {n}",
    "ledger entry {n} written, checksum ok",
    "stock reserved in warehouse {n}",
    "read timeout from pricing shard {n}",
    "address mismatch for parcel {n}",
)
_ACTIONS = {
    "s3": ("GetObject", "PutObject", "HeadObject", "ListObjects", "GetBucketAcl", "DeleteObject"),
    "sts": ("AssumeRole", "GetCallerIdentity"),
    "kms": ("Decrypt", "GenerateDataKey", "Encrypt"),
    "ec2": ("DescribeInstances", "DescribeVolumes", "RunInstances", "StopInstances", "CreateTags"),
    "logs": ("CreateLogStream", "StartQuery"),
}


def orders(root: Path, gigabytes: float) -> Path:
    """JSON lines whose numbers come last, after an object and an escaped JSON string. A tenth have an extra key."""

    def write(folder: Path) -> None:
        count = int(gigabytes * ORDERS_A_GIGABYTE / data.OBJECTS)
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(_write_orders, folder, count), range(data.OBJECTS)))

    return data.generated(root / f"orders-{gigabytes:g}gb", write)


def cloudtrail(root: Path, gigabytes: float) -> Path:
    """Small gzip objects in dated folders, each one document with an array of about 45 records."""

    def write(folder: Path) -> None:
        objects = range(int(gigabytes * TRAIL_OBJECTS_A_GIGABYTE))
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(_write_trail, folder), objects, chunksize=100))

    return data.generated(root / f"cloudtrail-{gigabytes:g}gb", write)


def _write_orders(folder: Path, count: int, number: int) -> None:
    rng = random.Random(number)
    lines = (_compact(_order(index, rng)) + "\n" for index in range(number * count, (number + 1) * count))
    (folder / f"{number:02}.jsonl.zst").write_bytes(zstd.compress("".join(lines).encode(), 3))


def _order(index: int, rng: random.Random) -> Event:
    slot, milliseconds = index % data.RARE_EVERY, data.START * 1000 + index * data.MILLISECONDS_APART
    status = rng.choices([200, 201, 400, 404, 409, 500, 503], [70, 12, 4, 6, 3, 3, 2])[0]
    body = {
        "items": [
            {"sku": f"SKU-{rng.randrange(9000)}", "quantity": rng.randint(1, 4)} for _ in range(rng.randint(1, 3))
        ],
        "coupon": RARE_COUPON if slot == 61_009 else f"WINTER-{rng.randrange(7000)}",
        "gift": rng.random() < 0.1,
    }
    event: Event = {
        "ts": f"{datetime.fromtimestamp(milliseconds // 1000, UTC):%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}Z",
        "level": "error" if status >= 500 else rng.choices(["info", "debug", "warn"], [80, 12, 8])[0],
        "service": f"checkout-{rng.randrange(data.HOSTS):02}",
        "trace": f"{rng.getrandbits(128):032x}",
    }
    if rng.randrange(10) == 0:
        event["retry"] = rng.randint(1, 3)
    return event | {
        "msg": RARE_MESSAGE if slot == 29_017 else rng.choice(_MESSAGES).format(n=rng.randrange(5000)),
        "http": {
            "method": rng.choice(["GET", "GET", "POST", "PUT"]),
            "path": f"/api/v2/{rng.choice(['orders', 'baskets', 'payments'])}/{rng.randrange(100_000)}",
            "client": {"ip": f"10.{rng.randrange(16)}.{rng.randrange(256)}.{rng.randrange(256)}", "tls": "1.3"},
            "agent": f"shop-app/{rng.randint(5, 9)}.{rng.randrange(12)} ({rng.choice(['iOS 18', 'Android 15'])})",
        },
        "body": json.dumps(body),
        "customer": f"c{rng.randrange(data.USERS):06}",
        "status": status,
        "millis": round(rng.lognormvariate(4, 1.2), 1),
        "cents": int(rng.lognormvariate(8, 1)),
    }


def _write_trail(folder: Path, number: int) -> None:
    rng, region = random.Random(number), TRAIL_REGIONS[number % len(TRAIL_REGIONS)]
    start = data.START + number // len(TRAIL_REGIONS) * 300
    records = [
        _record(second, region, rng) for second in sorted(rng.choices(range(start, start + 300), k=rng.randint(5, 85)))
    ]
    if number % 1000 == 377:
        records[-1] |= {"eventName": RARE_ACTION, "sourceIPAddress": RARE_ADDRESS}
    delivered = datetime.fromtimestamp(start + 300, UTC)
    path = folder / region / f"{delivered:%Y/%m/%d}/123456789012_CloudTrail_{region}_{delivered:%Y%m%dT%H%MZ}.json.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(_compact({"Records": records}).encode(), 6))


def _record(second: int, region: str, rng: random.Random) -> Event:
    service = rng.choices(list(_ACTIONS), [50, 15, 20, 10, 5])[0]
    role, bucket = f"service-{rng.randrange(40):02}", f"shop-{rng.randrange(40):02}"
    time = f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%SZ}"
    sdk = f"{rng.choice(['java', 'go', 'js'])}/2.{rng.randrange(30)}"
    record: Event = {
        "eventVersion": "1.09",
        "userIdentity": {
            "type": "AssumedRole",
            "principalId": f"AROA{rng.getrandbits(64):016X}",
            "arn": f"arn:aws:sts::123456789012:assumed-role/{role}/i-{rng.randrange(5000):08x}",
            "accountId": "123456789012",
            "sessionContext": {
                "sessionIssuer": {"type": "Role", "arn": f"arn:aws:iam::123456789012:role/{role}", "userName": role},
                "attributes": {"creationDate": time, "mfaAuthenticated": "false"},
            },
        },
        "eventTime": time,
        "eventSource": f"{service}.amazonaws.com",
        "eventName": rng.choice(_ACTIONS[service]),
        "awsRegion": region,
        "sourceIPAddress": f"10.{rng.randrange(4)}.{rng.randrange(256)}.{rng.randrange(200)}",
        "userAgent": f"[aws-sdk-{sdk} Linux/6.1 cfg/retry-mode/standard]",
    }
    if rng.randrange(20) == 0:
        record |= {"errorCode": rng.choice(["AccessDenied", "ThrottlingException"]), "errorMessage": "Request refused"}
    return record | {
        "requestParameters": {"bucketName": bucket, "key": f"orders/{rng.randrange(100_000)}.json"},
        "responseElements": None,
        "additionalEventData": {"SignatureVersion": "SigV4", "bytesTransferredOut": int(rng.lognormvariate(8, 1.5))},
        "requestID": f"{rng.getrandbits(64):016X}",
        "eventID": f"{rng.getrandbits(128):032x}",
        "readOnly": rng.random() < 0.8,
        "resources": [{"accountId": "123456789012", "type": "AWS::S3::Bucket", "ARN": f"arn:aws:s3:::{bucket}"}],
        "eventType": "AwsApiCall",
        "managementEvent": service != "s3",
        "recipientAccountId": "123456789012",
    }


def _compact(event: Event) -> str:
    return json.dumps(event, separators=(",", ":"))
