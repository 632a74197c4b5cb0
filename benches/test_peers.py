"""Whole one-pixel attacks beside torchattacks and ART.

    pip install ".[bench]" && pip install --no-deps torchattacks
    ONEPIXEL_CIFAR10=test.npz pytest benches/test_peers.py

ONEPIXEL_IMAGES sets how many correctly classified images are attacked, and ONEPIXEL_GENERATIONS the DE's length.
"""

import functools

import numpy as np
import pytest

import onepixel_fast as opf
from benches.peers import PEERS, POPULATION, counted, run_torchattacks
from benches.support import correctly_classified, named, size

IMAGES, GENERATIONS = size("IMAGES", 8), size("GENERATIONS", 100)
# Every generation costs a peer the same, so a few give its rate.
PEER_IMAGES, PEER_GENERATIONS = size("PEER_IMAGES", 3), size("PEER_GENERATIONS", 5)
NETWORKS = ("allconv", "nin", "vgg16")
DE = opf.DE(population=POPULATION, generations=GENERATIONS)
RACE = "allconv: time to the DE's success"


@functools.cache
def attacker(name):
    """`attack` on the bench's images, with the model loaded and its fast path built, as the peers' models are."""
    model = named(name)
    images, labels = correctly_classified(model, IMAGES)
    opf.attack(model, images[:1], labels[:1], budget=100)
    return functools.partial(opf.attack, model, images, labels)


def run_peer(peer, name, count, generations):
    images, labels = correctly_classified(named(name), count)
    network = counted(name)
    np.random.seed(0)  # noqa: NPY002 (both peers draw from the global generator)
    return lambda: [peer(network, *pair, generations) for pair in zip(images, labels.tolist(), strict=True)]


def successes(results):
    return sorted(result.queries for result in results if result.status == "fooled")


@functools.cache
def de_successes():
    return len(successes(attacker("allconv")(strategy=DE)))


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("peer", PEERS)
def test_queries_a_second_of_a_peer(timed, peer, name):
    runs = timed(
        f"{name}: the DE",
        peer,
        run_peer(PEERS[peer], name, PEER_IMAGES, PEER_GENERATIONS),
        work=lambda runs: sum(int(run.queries[-1]) for run in runs),
        unit="queries",
        rounds=1,
        baseline=True,
        note=f"batch {counted(name).batch}, {counted(name).form}",
    )
    assert all(run.queries[-1] >= POPULATION for run in runs)


@pytest.mark.parametrize("name", NETWORKS)
def test_queries_a_second_of_ours(timed, name):
    results = timed(
        f"{name}: the DE",
        "onepixel_fast",
        functools.partial(attacker(name), strategy=DE, stop="never"),
        work=lambda results: sum(result.queries for result in results),
        unit="queries",
        rounds=1,
        note=lambda results: f"{len(results)} images, {GENERATIONS} generations",
    )
    assert {result.queries for result in results} == {POPULATION * (GENERATIONS + 1)}


def test_time_to_success_of_torchattacks(benchmark, record):
    """A smaller budget only cuts a run short, so one run's record gives the time at every budget."""
    runs = benchmark.pedantic(run_peer(run_torchattacks, "allconv", IMAGES, GENERATIONS), rounds=1)
    found = sorted(int(run.queries[-1]) for run in runs if run.fooled)
    note = f"fools {len(found)} of {len(runs)}; the paper's DE fools {de_successes()}"
    seconds = sum(run.seconds[-1] for run in runs)
    record(f"{RACE}, full run", f"torchattacks, {GENERATIONS} steps", seconds, "s", baseline=True, note=note)
    if same := found[: de_successes()]:
        seconds, note = sum(run.seconds_within(same[-1]) for run in runs), f"fools {len(same)} of {len(runs)}"
        record(f"{RACE}, least budget", f"torchattacks, {same[-1]:,} queries", seconds, "s", baseline=True, note=note)


def test_time_to_success_of_ours(timed, record, benchmark):
    attack = attacker("allconv")
    needed = successes(attack())[: de_successes()]
    if not needed:
        pytest.skip("The DE fools none of these images; raise ONEPIXEL_IMAGES.")
    budget = needed[-1]
    while len(successes(attack(budget=budget))) < len(needed):  # a search may pace itself by its budget
        budget += 1 + budget // 4
    name = f"onepixel_fast, {budget:,} queries"
    results = timed(f"{RACE}, full run", name, functools.partial(attack, budget=budget), note=_fools)
    if benchmark.stats:
        record(f"{RACE}, least budget", name, benchmark.stats.stats.min, "s", note=_fools(results))


@pytest.mark.parametrize("budget", [500, 1500])
def test_time_to_success_of_ours_at_a_set_budget(timed, budget):
    """The least budget is known only afterwards, and a few images may all be easy. These are what a user would set."""
    attack = functools.partial(attacker("allconv"), budget=budget)
    timed(f"{RACE}, full run", f"onepixel_fast, {budget:,} queries", attack, note=_fools)


def _fools(results):
    return f"fools {len(successes(results))} of {len(results)}"
