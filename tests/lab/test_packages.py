"""The packages, installed in roots of their own, and the unit under a real systemd."""
import hashlib
import os
import shutil
import subprocess

import pytest

from harness import PROGRAM, ROOT, gpuwitness


def run(*argv, **more):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/package.sh", PROGRAM, folder)
    run("tar", "-xf", next(folder.glob("*.tar.gz")), "--one-top-level=local", cwd=folder)
    return folder


def test_what_the_packages_hold(dist):
    sums = dict(reversed(line.split()) for line in (dist / "SHA256SUMS").read_text().splitlines())
    assert len(sums) == 4
    assert all(hashlib.sha256((dist / name).read_bytes()).hexdigest() == value for name, value in sums.items())
    for listing in (run("dpkg", "-c", next(dist.glob("*.deb"))), run("rpm", "-qlp", next(dist.glob("*.rpm"))),
                    run("tar", "-tf", next(dist.glob("*.tar.gz")))):
        for name in ("bin/gpuwitness", "gpuwitness.service", "config.yaml", "gpuwitness.1", "completions/gpuwitness",
                     "_gpuwitness", "gpuwitness.fish", "third-party/libjs-chart.js.txt", "third-party/libssl-dev.txt"):
            assert name in listing
        assert "var/lib" not in listing
    assert "gpuwitness/Chart.yaml" in run("tar", "-tf", next(dist.glob("*.tgz")))
    assert (dist / "local/bin/gpuwitness").stat().st_size <= 25_000_000


def test_the_man_page_and_the_completions(dist):
    share = dist / "local/share"
    assert run("groff", "-man", "-ww", "-z", share / "man/man1/gpuwitness.1") == ""
    assert run("bash", "-c", '. "$0"; COMP_WORDS=(g drill --x) COMP_CWORD=2; _gpuwitness; echo "${COMPREPLY[@]}"',
               share / "bash-completion/completions/gpuwitness") == "--xid\n"
    assert run("fish", "-Nc", f"source {share}/fish/vendor_completions.d/*; complete -C 'gpuwitness drill --x'",
               env={"PATH": f"{dist}/local/bin:/usr/bin", "HOME": str(dist)}).startswith("--xid")
    assert "--xid=[The Xid to rehearse]" in run("zsh", "-fc", '_arguments() { print -l -- "$@" }; words=(g drill --x); '
                                                'CURRENT=3; . "$0"', share / "zsh/site-functions/_gpuwitness")


def test_an_upgrade_and_a_purge_keep_the_ledger(dist, tmp_path):
    for folder in ("bin", "etc", "var/lib/dpkg", "var/lib/gpuwitness"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy("/bin/busybox", tmp_path / "bin")
    for name in ("sh", "rm", "mkdir"):
        (tmp_path / "bin" / name).symlink_to("busybox")
    for name in ("getent", "systemctl"):
        (tmp_path / "bin" / name).write_text('#!/bin/sh\necho "$@" >>/calls\n')
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "dev").mkdir()
    ledger, config = tmp_path / "var/lib/gpuwitness/ledger.db", tmp_path / "etc/gpuwitness/config.yaml"
    dpkg = ["dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log", "--force-depends"]
    env = {**os.environ, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    run(*dpkg, "-i", next(dist.glob("*.deb")), env=env)
    assert run("chroot", tmp_path, "/usr/bin/gpuwitness", "--version", env=env) == gpuwitness("--version").stdout
    ledger.write_text("kept")
    config.write_text("interval: 1m\n")
    run(*dpkg, "-i", next(dist.glob("*.deb")), env=env)
    assert config.read_text() == "interval: 1m\n"
    run(*dpkg, "--purge", "gpuwitness", env=env)
    assert ledger.read_text() == "kept" and not (tmp_path / "usr/bin/gpuwitness").exists()
    assert [line for line in (tmp_path / "calls").read_text().splitlines() if "passwd" not in line] == [
        "-q enable gpuwitness", "-q disable gpuwitness"]


def test_the_unit_reads_the_real_kernel_log_with_one_capability(dist):
    shutil.copy(ROOT / "tests/lab/unit_steps.sh", dist)
    said = run(ROOT / "tests/lab/guest.sh", "--timeout", "600", "--", "./unit_steps.sh", cwd=dist)
    for words in ("verified", "User: gpuwitness", "CapEff:\t0000000400000000", "Seccomp:\t2", "restarted with"):
        assert words in said
    assert said.count("Xid 79 on") >= 2
