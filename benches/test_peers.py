"""Whole one-pixel attacks beside torchattacks and ART.

    pip install ".[bench]" && pip install --no-deps torchattacks
    ONEPIXEL_CIFAR10=test.npz pytest benches/test_peers.py

ONEPIXEL_IMAGES sets how many correctly classified images give the rates, and ONEPIXEL_RACE_IMAGES the race.
"""

import functools

import numpy as np
import pytest

import onepixel_fast as opf
from benches.networks import BUNDLED
from benches.peers import PEERS, counted, run_torchattacks
from benches.support import CLOCK, correctly_classified, named, plain_rate, size, slow
from onepixel_fast.evaluate.timing import measure

IMAGES, RACE_IMAGES = size("IMAGES", 8, quick=1), size("RACE_IMAGES", 100)
# Every generation costs a peer the same, so a few give its rate.
PEER_IMAGES, PEER_GENERATIONS = size("PEER_IMAGES", 3, quick=1), size("PEER_GENERATIONS", 5, quick=2)
# On other images, 50 members came near the success of 400 in a third of the queries, and 30 fell short of it.
POPULATION, STEPS = size("PEER_POPULATION", 50), size("PEER_STEPS", 40)
USUAL_BUDGET = 1500


def attacker(name, count):
    """`attack` on the bench's images, with the model loaded and its fast path built, as the peers' models are."""
    model = named(name)
    images, labels = correctly_classified(model, count)
    opf.attack(model, images[:1], labels[:1], budget=100)
    return functools.partial(opf.attack, model, images, labels, check_accuracy=False)


def run_peer(peer, name, count, *settings):
    images, labels = correctly_classified(named(name), count)
    network = counted(name)
    np.random.seed(0)  # noqa: NPY002 (both peers draw from the global generator)
    return [peer(network, *pair, *settings) for pair in zip(images, labels.tolist(), strict=True)]


def successes(results):
    return sorted(result.queries for result in results.successes())


@pytest.mark.parametrize("name", BUNDLED)
def test_the_papers_de_in_queries_a_second(benchmark, record, name):
    attack, image = attacker(name, IMAGES), correctly_classified(named(name), 1)[0][0]
    plain = plain_rate(named(name), image)
    seconds, results = benchmark.pedantic(measure, (functools.partial(attack, strategy="de", stop="never"), 0, CLOCK))
    plain = max(plain, plain_rate(named(name), image))
    queries, evaluations = (sum(getattr(result, field) for result in results) for field in ("queries", "evaluations"))
    assert queries == len(results) * opf.DE().default_budget
    for peer, attack_one in PEERS.items():
        runs = run_peer(attack_one, name, PEER_IMAGES, PEER_GENERATIONS)
        rate = sum(run.queries[-1] for run in runs) / sum(run.seconds[-1] for run in runs)
        note = f"batch {counted(name).batch}, {counted(name).form}"
        record(f"{name}: the DE, beside the peers", peer, rate, "queries/s", baseline=True, note=note)
    record(f"{name}: the DE, beside plain", "plain ONNX Runtime", plain, "images/s", baseline=True)
    shares = f"cone {evaluations / seconds / plain:.2f}x, memo {queries / evaluations:.2f}x"
    for rival in "the peers", "plain":
        note = f"{len(results)} images, {results.setup.fast_path.precision}; {shares}"
        record(f"{name}: the DE, beside {rival}", "onepixel_fast", queries / seconds, "queries/s", note=note)


@slow
def test_time_to_the_same_success(benchmark, record):
    """Each side gets the least budget at which it fools as many images as the peer's whole run did."""
    attack = attacker("allconv", RACE_IMAGES)
    runs = benchmark.pedantic(run_peer, (run_torchattacks, "allconv", RACE_IMAGES, STEPS, POPULATION))
    if not (found := sorted(int(run.queries[-1]) for run in runs if run.fooled)):
        pytest.skip("The peer fools none of these images; raise ONEPIXEL_RACE_IMAGES.")
    group = f"allconv: {len(runs)} images, beside torchattacks with {POPULATION} members and {STEPS} steps"
    # A smaller budget only cuts the peer's run short, so its record gives the time at any budget.
    seconds = sum(run.seconds_within(found[-1]) for run in runs)
    note = f"fools {len(found)}, at {found}"
    record(group, f"torchattacks, {found[-1]:,} queries", seconds, "s", baseline=True, note=note)

    usual = measure(functools.partial(attack, budget=USUAL_BUDGET), 0, CLOCK)
    budget = successes(usual.answer)[: len(found)][-1]
    # The search paces itself by its budget.
    while len(successes((least := measure(functools.partial(attack, budget=budget), 0, CLOCK)).answer)) < len(found):
        budget += 1 + budget // 4
        assert budget <= opf.DE().default_budget, "the peer fools more"
    for queries, (seconds, results) in (budget, least), (USUAL_BUDGET, usual):
        note = f"fools {len(successes(results))}, at {successes(results)}"
        record(group, f"guided, {queries:,} queries", seconds, "s", note=note)


@slow
def test_the_papers_de_on_the_same_images(record):
    seconds, results = measure(functools.partial(attacker("allconv", RACE_IMAGES), strategy="de"), 0, CLOCK)
    note = f"fools {len(successes(results))}, at {successes(results)}"
    record(f"allconv: {len(results)} images", "the paper's DE", seconds, "s", note=note)
