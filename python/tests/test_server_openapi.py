"""Schemathesis sends what /openapi.json allows and what it does not, and checks each reply against it."""

import json
import subprocess
import sys

from servers import DAY, TORQ_DAY

COLUMNS = ["time", "sym", "exchange", "price", "volume"]
# Random text would be refused at the table's name, and never reach the engine.
LIKELY = {
    **{name: [value] for name, value in (DAY | TORQ_DAY).items()},
    **dict.fromkeys(["columns", "groupBy", "grouping", "sortCols"], COLUMNS),
    "endTS": ["2024-01-02T14:35"],
    "endtime": ["2024-01-02T14:35"],
    "analytics": ["avgPrice", "VWAP", "maxVolume"],
    "agg": [{"high": "max price"}, {"middle": "med volume", "n": "count price"}],
    "join": [[{"table": "quote", "columns": "bid"}]],
}


def test_the_examples_are_answered(serve, market):
    server = serve(market.path)
    paths = json.loads(server.get("/openapi.json").body)["paths"]
    bodies = {
        path: methods.get("post", {}).get("requestBody", {}).get("content", {}) for path, methods in paths.items()
    }
    examples = {path: body.get("application/json", {}).get("example") for path, body in bodies.items()}
    statuses = {path: server.post(path, example).status for path, example in examples.items() if example is not None}
    assert set(statuses.values()) == {200}, statuses


def test_schemathesis_finds_no_fault(serve, market, tmp_path):
    server = serve(market.path, TICKLAKE_TOKEN="secret")
    document = json.loads(server.get("/openapi.json").body)
    schemas = document["components"]["schemas"]
    for properties in [schema["properties"] for name, schema in schemas.items() if f"/api/{name}" in document["paths"]]:
        properties |= {name: {"enum": values} for name, values in LIKELY.items() if name in properties}
    # A random timeout would rightly give 504.
    schemas["Options"]["properties"]["timeout"] = {"enum": [60_000]}
    (tmp_path / "openapi.json").write_text(json.dumps(document))

    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = f"run openapi.json --url {server.url} --checks {checks} --phases fuzzing --max-examples 40"
    options = ["--generation-deterministic", "--suppress-health-check=all", "--header", "Authorization: Bearer secret"]
    command = [sys.executable, "-m", "schemathesis.cli", *command.split(), *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"answered", "refused"} == {call["outcome"] for call in server.calls()}
