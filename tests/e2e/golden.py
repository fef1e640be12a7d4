"""Output as steady, readable text, and its comparison with the files in tests/golden."""
import difflib
import json
import os
import re
import shlex
import shutil

import pytest

from harness import ROOT, open_database

GOLDEN = ROOT / "tests/golden"
DURATION = r"(?:\d+(?:ms|s|m|h|d))+"

# All that differs between two runs of one program. The two formats of a time stay apart.
VARYING = [
    (r"\b(?!1970)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", "<time.ms>"),
    (r"\b(?!1970)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "<time>"),
    (r"\b(?!1970)\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", "<date and time> UTC"),
    (r"(?m)^(gpuwitness_(?:incident_\w+|gpu_withdrawn)\{.*\}) \d{10}(\.\d+)?$", r"\1 <unix time>"),
    (rf"\({DURATION} ago\)", "(<duration> ago)"),
    (rf"(closed after) {DURATION}", r"\1 <duration>"),
    (rf"{DURATION}( \(\S+ <date and time>)", r"<duration>\1"),
    (r'("(?:quiet_since|drill_ends)": )[1-9]\d*', r'\1"<uptime>"'),
    (r'("checksum": )"[0-9a-f]{16}"', r'\1"<checksum>"'),
    (r'("inode": )\d+', r'\1"<inode>"'),
    (r"\d+ of \d+ inodes", "<free> of <all> inodes"),  # a tmpfs has as many as the machine's memory allows
    # How often the channel that is down has been tried, and when.
    (r'(?m)^(gpuwitness_delivery_failures_total\{.*"webhook-2".*\}) [1-9]\d*$', r"\1 <attempts>"),
    (r'("name": "webhook-2",[^}]*"failures": )[1-9]\d*', r'\1"<attempts>"'),
    (r"(?m)^(-- items pace/.*\n\[0),[\d,\s]+\]", r"\1, <times of attempts>]"),
]


def steady(text):
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text)
    return text


def pretty(value, indent=""):
    """JSON in its own order, a key to a line. Only a reading and a list of numbers or words stay on one."""
    if isinstance(value, dict) and value and next(iter(value)) != "state":
        lines = [f"{json.dumps(key)}: {pretty(item, indent + '  ')}" for key, item in value.items()]
        opening, closing = "{}"
    elif isinstance(value, list) and any(isinstance(item, (dict, list)) or " " in str(item) for item in value):
        lines = [pretty(item, indent + "  ") for item in value]
        opening, closing = "[]"
    else:
        return json.dumps(value, ensure_ascii=False)
    return opening + ",".join(f"\n{indent}  {line}" for line in lines) + f"\n{indent}{closing}"


def json_text(text):
    return pretty(json.loads(text)) + "\n"


def database_text(path):
    """Its format, its tables and all of their rows."""
    with open_database(path) as database:
        parts = [f"-- user_version {database.execute('PRAGMA user_version').fetchone()[0]}\n"]
        tables = database.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table' ORDER BY name").fetchall()
        for table, definition in tables:
            parts.append(f"-- {definition}\n")
            for key, body in database.execute(f"SELECT * FROM {table} ORDER BY 1"):
                parts.append(f"-- {table} {key}\n{json_text(body)}")
    return "\n".join(parts)


def chat_text(messages):
    return "\n".join(
        f"== {message.title}\n{message.text.rstrip()}\n"
        + "".join(f"[{link['label']}]({link['url']})\n" for link in message.body["links"]) for message in messages)


def command_text(argv, done):
    output = json_text(done.stdout) if "--json" in argv else done.stdout
    errors = "".join(f"[stderr] {line}\n" for line in done.stderr.splitlines())
    return f"$ gpuwitness {shlex.join(argv)}\n{output}{errors}[exit status {done.returncode}]\n\n"


def compare(name, files):
    """Holds the folder `name` to `files`, which gives the text of each file's name."""
    folder = GOLDEN / name
    files = {file: text.rstrip("\n") + "\n" for file, text in files.items()}
    if os.environ.get("UPDATE_GOLDEN") == "1":
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for file, text in files.items():
            (folder / file).write_text(text, encoding="utf-8")
    pinned = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*")}
    diff = []
    for file in sorted({*pinned, *files}):
        diff += difflib.unified_diff(pinned.get(file, "").splitlines(True), files.get(file, "").splitlines(True),
                                     f"tests/golden/{name}/{file}", "this run")
    if diff:
        pytest.fail("".join(diff) + "\nIf this change is meant, run UPDATE_GOLDEN=1 ./dev test -k test_golden, and "
                    "read git diff tests/golden before you commit it.", pytrace=False)
