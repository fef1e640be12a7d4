"""scan on the CSV that nvidia-smi --query-gpu=... -l has written."""
import csv
import datetime
import io
import json
import subprocess

import pytest

import real_smi
from conftest import shared_files
from harness import ROOT, clean_environment, gpuwitness
from test_post_mortem import found, scan

START = datetime.datetime(2026, 3, 2, 23, 50, 7, 123000)
TRACE_COLUMNS = {
    "gpu": "index", "model": "name", "utilization": "utilization.gpu", "memory_utilization": "utilization.memory",
    "power_w": "power.draw", "power_limit_w": "power.limit", "temperature_c": "temperature.gpu",
    "memory_temperature_c": "temperature.memory", "sm_clock_mhz": "clocks.current.sm",
    "max_sm_clock_mhz": "clocks.max.sm", "memory_used_mib": "memory.used",
    "throttle_mask": "clocks_throttle_reasons.active"}


def stamp(seconds, form="%Y/%m/%d %H:%M:%S.%f"):
    text = (START + datetime.timedelta(seconds=seconds)).strftime(form)
    return text[:-3] if form.endswith("%f") else text


@pytest.mark.parametrize("trace", shared_files("telemetry/*.csv"))
def test_published_traces(trace):
    label = json.loads(trace.with_suffix(".json").read_text())
    if label.get("unsure"):
        pytest.skip("its label is unsure")
    lines = [", ".join(["timestamp", *TRACE_COLUMNS.values()])]
    for row in csv.DictReader(io.StringIO(trace.read_text())):
        row["power_w"] = row["power_w"] and f"{float(row['power_w']):.2f}"
        lines.append(", ".join([stamp(float(row["seconds"])), *(row[name] or "[N/A]" for name in TRACE_COLUMNS)]))
    findings = found(scan("-", input="\n".join(lines).encode() + b"\n"), "kind", "index")

    def gpus_that_are(kind):
        return sorted({index for its_kind, index in findings if its_kind == kind})
    assert gpus_that_are("slow") == label["expect"]["slow"]
    assert gpus_that_are("frozen") == label["expect"]["frozen"]
    assert gpus_that_are("stalled") == (label["stalled_gpus"] if label["expect"]["stalled"] else [])


def night(time_form="%Y/%m/%d %H:%M:%S.%f", units=True):
    """Four GPUs for an hour. GPU 2 is slow from the tenth minute to the fortieth."""
    rows = [["timestamp", "index", "name", "utilization.gpu [%]", "clocks.current.sm [MHz]", "power.draw [W]"]]
    for seconds in range(0, 3600, 10):
        for gpu in range(4):
            is_slow = gpu == 2 and 600 <= seconds < 2400
            values = [100, 1100 if is_slow else 1980, f"{(400 if is_slow else 650) + seconds % 70 / 10:.2f}"]
            cells = [f"{value} {unit}" if units else str(value) for value, unit in zip(values, ("%", "MHz", "W"))]
            rows.append([stamp(seconds, time_form), str(gpu), "NVIDIA H100 80GB HBM3", *cells])
    return rows


def joined(rows, separator=", ", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def without(column, rows):
    return [row[:column] + row[column + 1:] for row in rows]


FORMS = {
    "with units": joined(night()).encode(),
    "without units": joined(night(units=False)).encode(),
    "columns in another order": joined(row[::-1] for row in night()).encode(),
    "no index": joined(without(1, night())).encode(),
    "no time": joined(without(0, night())).encode(),
    "a header before each round": "".join(joined([night()[0], *night()[i:i + 4]]) for i in range(1, 1441, 4)).encode(),
    "cut off": joined(night()).encode()[:-30],
    "Excel": joined(night("%-m/%-d/%Y %-H:%M", units=False), ",", "\r\n").encode("utf-8-sig"),
    "Excel's minutes": joined(night("%M:%S.1", units=False), ",", "\r\n").encode(),
    "German Excel": (joined(night()[:1], ";") + joined(
        ([*row[:-1], row[-1].replace(".", ",")] for row in night("%d.%m.%Y %H:%M:%S", units=False)[1:]), ";")).encode(),
    "Unicode text": joined(night(), "\t", "\r\n").encode("utf-16"),
    "a trailing comma": joined(night(), end=",\n").encode(),
    "a reading every five minutes": joined([night()[0],
                                            *(row for i, row in enumerate(night()[1:]) if i // 4 % 30 == 0)]).encode(),
    "quoted": joined(([f'" {cell}"' for cell in row] for row in night()), ",").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_save_it_names_the_same_gpu(form):
    result = scan("-", input=FORMS[form])
    assert result["verdict"] == "degraded"
    assert found(result, "kind", "index", "summary") == [
        ("slow", 2, "Under load the GPU's clock is 44% below its peers', with power to spare")]


def test_the_manual_shows_the_real_answer_and_a_window_applies(tmp_path):
    (tmp_path / "gpus.csv").write_bytes(FORMS["with units"])
    said = gpuwitness("scan", "gpus.csv", cwd=tmp_path, env=clean_environment(TZ="UTC")).stdout
    assert "GPU 2, 2026-03-03 00:00:07" in said and "--incident" not in said
    assert said in (ROOT / "docs/slow-gpus.md").read_text(), said
    assert scan("--since", "2026-03-03 00:10", "--until", "2026-03-03 00:12", tmp_path)["verdict"] == "degraded"
    assert scan("--since", "2026-03-03 00:45", tmp_path)["verdict"] == "healthy"


def test_a_gap_in_the_readings_is_named():
    header, *rows = night()
    said = gpuwitness("scan", "-", input=joined([header, *rows[:8], *rows[-8:]]).encode()).stdout
    assert "nothing happened in the gaps of the saved readings" in said


def test_readings_that_show_too_little_are_not_healthy():
    result = scan("-", input=joined(without(3, night())).encode())
    assert result["verdict"] == "unknown" and "--query-gpu=timestamp" in result["stderr"]
    assert scan("-", input=joined(night()[1:]).encode())["verdict"] == "unknown"


@pytest.mark.parametrize("rows, cause", [
    (sorted(night()[1:], key=lambda row: row[1]), "sort it by timestamp"), (night()[:0:-1], "sort it by timestamp"),
    ([row for i, row in enumerate(night()[1:]) if i // 4 % 60 == 0], "too far apart"),
    ([row[:-1] if i > 100 else row for i, row in enumerate(night()[1:])], "other columns")])
def test_rows_that_the_rules_cannot_follow_are_not_healthy(rows, cause):
    result = scan("-", input=joined([night()[0], *rows]).encode())
    assert result["verdict"] != "healthy" and cause in result["stderr"]


def test_a_gpu_that_drops_out_another_model_and_another_host():
    calm = night()[:201]
    lost = [row for i, row in enumerate(calm) if i < 100 or row[1] != "2"]
    assert found(scan("-", input=joined(lost).encode()), "kind", "index") == [("missing", 2)]
    assert found(scan("-", input=joined(lost).encode()), "remedy")[0][0].endswith("set-healthy --gpu 2")
    mixed = [[*row[:2], "NVIDIA L4", *row[3:]] if row[1] == "2" else row for row in night()]
    assert scan("-", input=joined(mixed).encode())["verdict"] == "healthy"
    hosts = [["hostname", *calm[0]], *([host, *row] for row in calm[1:] for host in "ab")]
    assert "several hosts" in scan("-", input=joined(hosts).encode())["stderr"]
    assert "of another time" in scan("--since", "2026-04-01", "-", input=joined(calm).encode())["stderr"]


@pytest.mark.parametrize("form", ["csv", "csv,nounits"])
@pytest.mark.parametrize("release", real_smi.RELEASES)
def test_the_real_programs_header_and_cells(node, release, form):
    real_smi.use(node, release)
    node.driver(set={"5": {"clocks_throttle_reasons.active": "0x0000000000000088"}})
    fields = "timestamp,gpu_bus_id,gpu_name,utilization.gpu,clocks.sm,power.draw,clocks_throttle_reasons.hw_slowdown"
    saved = subprocess.run([node.smi, f"--query-gpu={fields}", f"--format={form}"], env=node.env, capture_output=True)
    assert found(scan("-", input=saved.stdout), "kind", "pci") == [("slowdown", "0000:a1:00.0")]
