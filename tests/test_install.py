"""Installs the last commit outside the checkout, in each way, and does the main job with it."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import jsonl

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]
OWN_ENVIRONMENT = dict(os.environ)
"""pip needs the proxies that other tests are kept from."""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    subprocess.run([sys.executable, "-m", "build", folder], env=OWN_ENVIRONMENT, check=True)
    return folder


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_it_installs_and_answers(clone, bucket, tmp_path, way):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv/bin"
    package, environment = {
        # No compiler is on this PATH.
        "wheel": (f"{next(clone.glob('dist/*.whl'))}[console]", {"PATH": str(programs)}),
        "sdist": (next(clone.glob("dist/*.tar.gz")), {}),
        "git": (f"git+file://{clone}", {}),
    }[way]
    subprocess.run([programs / "pip", "install", "--quiet", package], env=OWN_ENVIRONMENT | environment, check=True)

    def output(program, *arguments):
        return subprocess.check_output([programs / program, *arguments], cwd=tmp_path, text=True)

    bucket.put("a.gz", gzip.compress(jsonl({"Status": status} for status in (200, 500, 503))))
    assert "SIMD" in output("logscan", "--version")
    assert "LOCK TABLE stock" in output("logscan", "demo")
    assert (
        output("logscan", "query", bucket.url, "select count(*) n where Status >= 500", "--prices", "s3") == '{"n":2}\n'
    )
    (tmp_path / "app.log").write_text("WARNING:shop:slow\n")
    assert output("logscan", "query", "app.log", "select logger") == '{"logger":"shop"}\n'
    if way == "wheel":
        find_page = "import logscan.console as c; print(open(c.__path__[0] + '/static/index.html').read())"
        assert "<title>logscan" in output("python", "-c", find_page)
