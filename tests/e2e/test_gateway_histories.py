"""Seeded lives of many GPUs at once, told to the real gateway by a sender that loses, delays and repeats alerts.

GATEWAY_SEEDS=1-20 runs more than the first. The seed fixes what happens, but not when the gateway looks.
"""
import dataclasses
import os
import random
import time
from datetime import datetime, timezone

import pytest

from chat import Chat
from fleet import Exporter, Gateway, Prometheus, series
from harness import pci

FIRST, LAST = map(int, os.environ.get("GATEWAY_SEEDS", "1-1").split("-"))
NODES, STEPS = 60, 10
LEVELS = {"119": 2, "79": 2, "63": 1, "92": 1, "drill": 2}
RULES = {1: "GpuDegraded", 2: "GpuUnhealthy"}
FINAL = {"recovered", "closed", "drill_ended"}


@dataclasses.dataclass
class Fault:
    name: str
    opened: float
    ended: float = None
    closed_by: str = None  # None after its end: the agent lost it
    scraped: list = dataclasses.field(default_factory=list)  # when Prometheus had it for open

    def labels(self):
        return {"kind": "xid", "code": "119" if self.name == "drill" else self.name}

    def drill(self):
        return {"drill": "true"} if self.name == "drill" else {}


class Life:
    """One GPU, its agent's series and the alerts about it."""

    def __init__(self, seed):
        self.dice, self.where = random.Random(seed), {"node": f"n{seed}", "pci": pci(7)}
        self.faults, self.records, self.dark = [], [], False
        self.firing, self.delayed, self.story = {}, [], []

    def open(self):
        return [one for one in self.faults if not one.ended]

    def level(self):
        return max((LEVELS[one.name] for one in self.open()), default=0)

    def happen(self):
        what = self.dice.choice(["fault"] * 4 + ["reboot", "reset", "reset", "ack", "lose", "dark", "nothing"])
        now, victims = time.time(), self.open()
        if what == "fault":
            what = self.dice.choice(list(LEVELS))
            self.faults += [] if any(one.name == what for one in victims) else [Fault(what, now)]
        elif what == "dark" or self.dark and what == "nothing":
            self.dark = not self.dark
        elif what == "lose":
            self.records = []
            for one in victims:
                one.ended = now
            self.faults += [Fault(one.name, now) for one in victims if LEVELS[one.name] == 1]  # the card still says so
        elif what != "nothing" and victims:
            for one in victims if what == "reboot" else [self.dice.choice(victims)]:
                one.ended = now
                one.closed_by = "drill_ended" if one.drill() else "operator" if what == "ack" else what
                self.records.append(one)
            what += " of " + ", ".join(one.name for one in victims if one.ended)
        self.story.append((now, what))

    def text(self):
        if self.dark:
            return ""
        text = series("gpuwitness_gpu_info", **self.where, gpu="7")
        text += series("gpuwitness_gpu_health", self.level(), **self.where)
        for one in self.open():
            text += series("gpuwitness_incident", **self.where, **one.labels(), **{"drill": "false", **one.drill()},
                           severity="unhealthy" if LEVELS[one.name] == 2 else "degraded", action="reboot")
            if not one.drill() or all(other.name != "119" for other in self.open()):
                text += series("gpuwitness_incident_opened", one.opened, **self.where, **one.labels(), **one.drill())
        for one in {(one.name, one.closed_by): one for one in self.records}.values():
            text += series("gpuwitness_incident_closed", one.ended, **self.where, **one.labels(), **one.drill(),
                           closed_by=one.closed_by)
        return text

    def alerts(self, reliable):
        """After a scrape. A dark node's alerts resolve, as they do when Prometheus is down."""
        now, level = time.time(), 0 if self.dark else self.level()
        for one in [] if self.dark else self.open():
            one.scraped.append(now)
        news = [(old, "resolved", self.firing.pop(old)) for old in list(self.firing) if old != level]
        if level and (level not in self.firing or reliable or self.dice.random() < 0.2):
            news.append((level, "firing", self.firing.setdefault(level, now)))
        sent, self.delayed = self.delayed, []
        for one in news:
            fate = "sent" if reliable else self.dice.choice(["sent"] * 6 + ["lost", "late", "twice"])
            sent += [one] * (fate in ("sent", "twice"))
            self.delayed += [one] * (fate in ("late", "twice"))
        self.story += [(now, f"  {RULES[level]} {status}, of {starts % 1000:.1f}") for level, status, starts in sent]
        return [{"status": status, "labels": {"alertname": RULES[level], **self.where},
                 "startsAt": datetime.fromtimestamp(starts, timezone.utc).isoformat()}
                for level, status, starts in sent]

    def unrepaired(self, since, until, known_by):
        """The real faults that Prometheus showed in that time, and that no repair has followed."""
        def repaired(fault):
            return any(one.name == fault.name and one.closed_by in ("reset", "reboot")
                       and fault.opened < one.ended <= known_by for one in self.faults)
        return [one.name for one in self.faults
                if not one.drill() and any(since <= at <= until for at in one.scraped) and not repaired(one)]

    def complaint(self, cards):
        since = None
        for card in cards:
            since = since or card["time"]
            doubts = self.unrepaired(since, card["time"], card["received"])
            if card["news"] == "recovered" and doubts:
                return f"a false recovery from {doubts}"
            if card["news"] == "drill_ended" and any(LEVELS[name] == 2 for name in doubts):
                return f"the end of a drill hides {doubts}"
            worse = [name for name in doubts if LEVELS[name] == 2]
            named = {str(one["code"]) for one in card["unproven"]}
            if card["news"] == "still_degraded" and set(worse) - named:
                return f"no word that nothing repaired {worse}"
            if named - {one.name for one in self.faults if one.ended and one.closed_by in (None, "operator")}:
                return f"a needless doubt of {named}"
            since = None if card["news"] in FINAL else since
        return None

    def lag(self, cards):
        """What the last card has yet to say."""
        last = cards[-1] if cards else {"news": "closed"}
        if not self.level():
            return last["news"] not in FINAL and "its end is not told"
        real = max((LEVELS[one.name] for one in self.open() if not one.drill()), default=0) == self.level()
        told = last["news"] not in FINAL | {"contact_lost"} and (last["severity"] == "unhealthy") == (self.level() == 2)
        return (not told or real and last["drill"] and last["news"] != "still_degraded") and "its fault is not told"

    def tell(self, problem, cards):
        steps = self.story + [(card["time"], f"    CARD {card['news']} {card['severity']} drill={card['drill']} "
                               f"{[(one['code'], one['closed_by']) for one in card['incidents']]}") for card in cards]
        steps.sort(key=lambda step: step[0])
        return "\n".join([f"{self.where['node']}: {problem}", *(f"{at % 1000:.1f} {what}" for at, what in steps)])


def cards_of(chat, life):
    wall = time.time() - time.monotonic()
    cards = {card["id"]: {**card, "time": datetime.fromisoformat(card["at"]).timestamp(), "received": wall + message.at}
             for message in chat.messages for card in message.body["cards"] if card["node"] == life.where["node"]}
    return list(cards.values())


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_no_history_ends_in_a_false_recovery_or_in_silence(tmp_path, keep, seed):
    dice, lives = random.Random(seed), [Life(seed * 1000 + i) for i in range(NODES)]
    exporter, chat = keep(Exporter("")), keep(Chat("webhook"))
    prometheus = keep(Prometheus(tmp_path, [exporter.address], scrape="200ms"))
    flags = [*chat.flags, "--prometheus", prometheus.url, "--repeat", "4s", "--store-lag", "1s"]
    gateway = keep(Gateway(tmp_path, *flags))

    def publish(reliable):
        exporter.text = "".join(life.text() for life in lives)
        prometheus.scrape()
        gateway.deliver([alert for life in lives for alert in life.alerts(reliable)])

    publish(reliable=True)
    for _ in range(STEPS):
        for life in lives:
            for _ in range(life.dice.choice([1, 1, 2])):
                life.happen()
        publish(reliable=False)
        time.sleep(dice.choice([0, 1.5, 2]))
        if dice.random() < 0.2:
            gateway.kill()
            gateway = keep(Gateway(tmp_path, *flags))
    for life in lives:
        life.dark = False

    def problems(judge):
        return [life.tell(problem, cards) for life in lives if (problem := judge(life, cards := cards_of(chat, life)))]

    for _ in range(12):  # the sender's repeats
        publish(reliable=True)
        time.sleep(2.5)
        if not problems(Life.lag):
            break
    found = problems(Life.complaint) + problems(Life.lag)
    assert not found, "\n\n".join(found)
    assert {card["news"] for card in chat.cards()} >= {"recovered", "closed", "still_degraded", "contact_lost"}
