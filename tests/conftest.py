import os

import pytest
from followers import Follower
from helpers import Bucket
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-cluster-cases", action="store_true", help="run every text case on the Dask cluster")
    parser.addoption("--kill-rounds", type=int, default=3, help="how often to kill a transformation job")
    parser.addoption("--follow-seeds", type=int, default=6, help="how many made-up lives of a log to follow")
    parser.addoption(
        "--real-s3",
        action="store_true",
        help="run the S3 tests against the server at AWS_ENDPOINT_URL, with the keys in the environment",
    )


@pytest.fixture(scope="session", autouse=True)
def isolated(request, tmp_path_factory):
    """Keeps the tests from the user's files, AWS account and proxies."""
    home = tmp_path_factory.mktemp("home")
    kept = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    given = {name: os.environ[name] for name in kept} if request.config.getoption("--real-s3") else {}
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name, value in {
            "LOGSCAN_HOME": str(home),
            "AWS_CONFIG_FILE": str(home / "aws-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(home / "aws-credentials"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            **given,
        }.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def own_home(isolated, tmp_path_factory, monkeypatch):
    """No stores, indexes or cache."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LOGSCAN_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def s3_endpoint(request, isolated):
    if request.config.getoption("--real-s3"):
        yield os.environ["AWS_ENDPOINT_URL"]
        return
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    return Bucket(s3_endpoint)


@pytest.fixture(params=["ingest", "job"])
def follower(request, tmp_path):
    return Follower(request.param, tmp_path)
