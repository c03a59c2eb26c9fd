"""Ray's workers on a database that is published on S3. They get the endpoint and the keys as the cluster starts."""

import os

from local_ray import local_ray
from random_requests import assert_same, draw, load
from s3 import BUCKET, S3, environment

import ticklake


def test_workers_read_a_published_database(tmp_path, tmp_path_factory, monkeypatch):
    db, url = load(tmp_path / "db"), f"s3://{BUCKET}/market"
    for name in [name for name in os.environ if name.startswith(("AWS_", "TICKLAKE_S3_"))]:
        monkeypatch.delenv(name)
    with S3(tmp_path_factory.mktemp("s3")) as s3:
        for name, value in environment(s3.endpoint).items():
            monkeypatch.setenv(name, value)
        db.publish(url)
        with local_ray(nodes=2):
            for asked in map(draw, range(12)):
                assert_same(ticklake.open(url).query(*asked, cluster="ray"), db.query(*asked), asked)
